# This file makes the exceptions for code that the rewriter cannot see.
__urmia_debug_check='__urmia_check_status_read $? "$BASH_COMMAND"; '

# __urmia_check_status_read STATUS COMMAND fails, as bash -e would have, if a COMMAND that was not
# rewritten is about to read __urmia_no_match in place of 1.
__urmia_check_status_read() {
	[[ $1 == "$__urmia_no_match" && ($2 == *'$?'* || $2 == *PIPESTATUS*) ]] || return 0
	[[ $2 != *"$1"* && $2 != *__urmia* && $2 != 'return $?' ]] || return 0
	builtin echo 'a search found nothing; in sourced code, test it with "if" or "||" before reading $?' >&2
	builtin echo 1 >&"$__urmia_report_fd"
	exit 1
}

# __urmia_propagate_sigpipe handles a pipeline that was not rewritten, and so keeps the status 141.
# A function, eval, source or subshell that ends with that pipeline returns the same status.
__urmia_propagate_sigpipe() {
	if [[ ! $__urmia_failed ]]; then
		__urmia_forgiven=$__urmia_command
		((BASH_SUBSHELL == 0)) || trap '__urmia_on_exit $?' EXIT
	elif [[ $__urmia_forgiven && $__urmia_status == 141 ]]; then
		case $__urmia_command in "$__urmia_forgiven" | 'eval '* | 'source '* | '. '*) __urmia_failed= ;; esac
	fi
}

# __urmia_search_dynamic PROGRAM ARG... runs a search for code that was not rewritten. That code
# reads "$?" unchanged, so a search whose status it tests returns 1.
__urmia_search_dynamic() {
	local __status=0
	__urmia_search env "$@" || __status=$?
	[[ $__status == "$__urmia_no_match" && ${FUNCNAME[2]-} != __urmia_search ]] || return "$__status"
	__urmia_probe_errexit
	[[ $__urmia_trapped ]] || __status=1
	return "$__status"
}

# __urmia_describe BUILTIN ARG... runs type or command -v without the functions that wrap searchers.
__urmia_describe() {
	(IFS=' ' && unset -f type $__urmia_wrapped && builtin "$@") || return
}

type() { __urmia_describe type "$@" || return; }

__urmia_wrapped= __urmia_describer=__urmia_describe
for __urmia_name in $__urmia_searchers; do
	if hash "$__urmia_name" 2>/dev/null && ! declare -F "$__urmia_name" >/dev/null; then
		__urmia_wrapped+=" $__urmia_name"
		eval "$__urmia_name() { __urmia_search_dynamic $__urmia_name \"\$@\"; }"
	fi
done
