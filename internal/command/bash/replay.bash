# __urmia_prepare_replay replaces no match with 1 in __urmia_statuses if it would hide a failure.
__urmia_prepare_replay() {
	builtin eval "$__urmia_library"
	__urmia_classify "${__urmia_statuses[@]}"
	[[ ! $__urmia_failed ]] || __urmia_statuses=("${__urmia_statuses[@]/#${__urmia_no_match:-none}/1}")
	__urmia_first_stage=
}
