# The prelude runs before every script. script.go adds the other files of this directory as needed,
# removes comments, which must take whole lines, and sets these variables:
#   __urmia_no_match   the status of a search without a match; empty if the script has no search
#   __urmia_dynamic    not empty if code that was not rewritten can run (eval, source, BASH_ENV)
#   __urmia_report_fd  the descriptor on which the launcher reads the statuses of failures
#   __urmia_library    the text of errors.bash, which is parsed only after a status that is not 0
# All files must run in bash 3.2 and under "set -u". Local variables start with "__", because a
# script may make its own variables read-only.
__urmia=1 __urmia_first_stage= __urmia_forgiven= __urmia_in_substitution= __urmia_user_trap=

# __urmia_on_error is the ERR trap. Bash runs it wherever errexit applies, and tests errexit afterwards.
__urmia_on_error() {
	__urmia_trapped=1
	[[ $- == *e* ]] || return 0
	{ local __xtrace=${-//[^x]/}; set +x; } 2>/dev/null
	builtin eval "$__urmia_library"
	__urmia_handle_error "$@"
}

__urmia_trap_errors() {
	trap '__urmia_on_error $? "$LINENO" "$BASH_COMMAND" "${PIPESTATUS[@]}"' ERR
}

# __urmia_exit STATUS ends a shell that has run its last command.
__urmia_exit() {
	[[ $BASH_SUBSHELL == 0 && ($1 == "$__urmia_no_match" || $1 == 141 && $- == *e*) ]] || exit "$1"
	exit 0
}

shopt -s inherit_errexit 2>/dev/null
__urmia_trap_errors
set -e -E -o pipefail
