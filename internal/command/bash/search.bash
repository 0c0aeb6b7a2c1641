# script.go sets __urmia_searchers and __urmia_text_searchers to the lists in search.go.
# __urmia_search COMMAND... runs a search with -a, and returns __urmia_no_match in place of 1.
__urmia_search() {
	if declare -F -- "$1" >/dev/null; then
		"$@"
		return
	fi
	if [[ $1 == exec ]]; then
		shift
		__urmia_search env "$@" && :
		__urmia_exit $?
	fi
	{ local __xtrace=${-//[^x]/}; set +x; } 2>/dev/null
	local __index=1 __status=0
	while ((__index < $#)) && [[ $__urmia_searchers != *" ${!__index##*/} "* ]]; do __index=$((__index + 1)); done
	[[ $__urmia_text_searchers != *" ${!__index##*/} "* ]] || set -- "${@:1:__index}" -a "${@:__index+1}"
	"$@" || __status=$?
	((__status != 1)) || "${__urmia_no_match_hook-:}" "${@:__index}" || __status=2
	[[ ! $__xtrace ]] || set -x
	return $((__status == 1 ? __urmia_no_match : __status))
}
