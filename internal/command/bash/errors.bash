# script.go sets __urmia_stages to the text of every pipeline stage. This file is loaded once.
__urmia_library=

# __urmia_classify STATUS... defines failure for the statuses of a pipeline's stages, as
# isStageFailure does in Go. It lists the indexes of the failed stages in __urmia_failed, and sets
# __urmia_status to the pipeline's status, in which a failure takes precedence over no match.
# SIGPIPE in a stage that has ">(" is a failure, because it may not come from the next stage.
__urmia_classify() {
	local __index=0 __status
	__urmia_failed= __urmia_status=0
	for __status; do
		__urmia_text=
		((__status != 141 || $# == 1)) || __urmia_get_stage_text "$__index" $#
		if [[ ! -o pipefail ]] && ((__index < $# - 1)); then
			:
		elif [[ $__status == "$__urmia_no_match" ]]; then
			[[ $__urmia_failed ]] || __urmia_status=$__status
		elif ((__status != 0 && (__status != 141 || __index == $# - 1))) || [[ $__urmia_text == *'>('* ]]; then
			__urmia_failed+=" $__index" __urmia_status=$__status
		fi
		__index=$((__index + 1))
	done
}

# __urmia_handle_error STATUS LINE COMMAND STAGE_STATUS... lets errexit end the shell after a failure.
# Otherwise it turns errexit off until the next command starts.
__urmia_handle_error() {
	local __status=$1 __line=$2 __urmia_command=$3 IFS=' '
	shift 3
	# After [[ ]], (( )) or a failed redirection, PIPESTATUS can be that of an earlier pipeline.
	local __stage __last=0
	for __stage; do ((__stage == 0)) || __last=$__stage; done
	((__last == __status)) && [[ $__urmia_command != '[['* && $__urmia_command != '(('* ]] || set -- "$__status"
	__urmia_classify "$@"
	if [[ $__urmia_dynamic && $__status == 141 ]]; then
		__urmia_propagate_sigpipe
	fi
	if [[ $__urmia_failed ]]; then
		__urmia_report_failure "$__line" "$@"
		if [[ $__urmia_in_substitution == "$BASH_SUBSHELL" && $__urmia_status != 141 ]]; then
			builtin echo "$__urmia_status" >&"$__urmia_report_fd"
			__urmia_in_substitution=
		fi
		[[ ! $__xtrace ]] || set -x
		(exit "$__status") && :
		builtin eval "$__urmia_user_trap"
		# Errexit would exit with the status of the last stage that is not 0, which may be no failure.
		((__status == __urmia_status)) || exit "$__urmia_status"
		return 0
	fi
	__urmia_check_no_match "$@"
	set +e -T
	trap "${__urmia_dynamic:+$__urmia_debug_check}"'trap - DEBUG; set +T -e'"$__xtrace" DEBUG
}

# __urmia_get_stage_text INDEX COUNT sets __urmia_text to the text of a stage, or to "" if it is unknown.
__urmia_get_stage_text() {
	__urmia_text=
	if (($2 == 1)); then
		__urmia_text=$__urmia_command
	elif [[ $__urmia_first_stage ]] && ((__urmia_stage_level == BASH_SUBSHELL)); then
		__urmia_text=${__urmia_stages[__urmia_first_stage + $1]-}
	fi
}

# __urmia_check_no_match STAGE_STATUS... fails the task if a program that is not a search has
# exited with the status __urmia_no_match. BASH_COMMAND does not identify the program after a
# pipeline that was not rewritten, or after a subshell in bash 3.2.
__urmia_check_no_match() {
	[[ $# -gt 1 || ! $__urmia_dynamic ]] || return 0
	local __index=0 __status __program
	for __status; do
		__urmia_get_stage_text "$__index" $#
		__index=$((__index + 1)) __program=${__urmia_text%% *}
		[[ $__status == "$__urmia_no_match" && $__program && $__program != *[\$\(=]* ]] || continue
		[[ $__program != return ]] || continue
		if ((BASH_VERSINFO[0] > 3)) && [[ $(builtin type -t -- "$__program" || :) == file ]]; then
			builtin echo "$__status" >&"$__urmia_report_fd"
			exit "$__status"
		fi
	done
}

# __urmia_report_failure LINE STAGE_STATUS... names the failed stages on standard error. It reports
# a status to the launcher if the script's exit status may not show it.
__urmia_report_failure() {
	local __line=$1 __index __text
	shift
	local __statuses=("$@")
	for __index in $__urmia_failed; do
		((__statuses[__index] != 141 || BASH_SUBSHELL == 0)) || continue
		__urmia_get_stage_text "$__index" $#
		__text=${__urmia_text//'${__urmia+"__urmia_search"} '/}
		__text=${__text:-stage $((__index + 1)) of a pipeline}
		[[ $__text == *__urmia* || $__text == return* ]] ||
			builtin echo "line $__line failed: ${__text:0:200}" >&2 || :
		if ((BASH_SUBSHELL == 0 ? __statuses[__index] != __urmia_status : __urmia_dynamic)); then
			builtin echo "${__statuses[__index]}" >&"$__urmia_report_fd"
		fi
	done
}
