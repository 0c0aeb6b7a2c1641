__urmia_pipeline_hook=__urmia_end_pipeline

# __urmia_end_pipeline returns the status of the preceding pipeline, for conditions and "$?".
__urmia_end_pipeline() {
	{ set -- "${PIPESTATUS[@]}"; local __xtrace=${-//[^x]/}; set +x; } 2>/dev/null
	__urmia_status=0
	if [[ $* == *[1-9]* ]]; then
		builtin eval "$__urmia_library"
		__urmia_classify "$@"
	fi
	__urmia_first_stage=
	[[ ! $__xtrace ]] || set -x
	return "$__urmia_status"
}
