# __urmia_probe_errexit sets __urmia_trapped if a failure here would end the shell.
__urmia_probe_errexit() {
	__urmia_trapped=
	[[ $- == *e* ]] || return 0
	set +e
	builtin false
	set -e
}

# __urmia_watch TEXT_INDEX starts a substitution, whose exit status bash would discard. It must run outside
# of any condition, so __urmia_restore_status restores "$?" in a second step.
__urmia_watch() {
	__urmia_previous=$? __urmia_text_index=$1 __urmia_is_false=
	__urmia_probe_errexit
	__urmia_in_substitution=${__urmia_trapped:+$BASH_SUBSHELL}
	[[ ! $__urmia_trapped ]] || trap '__urmia_on_exit $?' EXIT
}

# __urmia_watch_always is __urmia_watch for a substitution that no enclosing condition tests.
__urmia_watch_always() {
	__urmia_previous=$? __urmia_text_index=$1 __urmia_is_false= __urmia_in_substitution=
	[[ $- == *e* ]] || return 0
	__urmia_in_substitution=$BASH_SUBSHELL
	trap '__urmia_on_exit $?' EXIT
}

__urmia_restore_status() {
	return "$__urmia_previous"
}

# __urmia_on_exit STATUS is a subshell's EXIT trap. SIGPIPE means that its reader has finished.
__urmia_on_exit() {
	if [[ $1 == 141 && $__urmia_forgiven ]]; then
		exit 0
	elif [[ $__urmia_in_substitution && ! $__urmia_is_false && $- == *e* && $1 != 0 && $1 != 141 && $1 != "$__urmia_no_match" ]]; then
		builtin echo "$1" >&"$__urmia_report_fd"
		builtin eval "$__urmia_library"
		builtin echo "a substitution failed: ${__urmia_stages[__urmia_text_index]}" >&2
	fi
}
