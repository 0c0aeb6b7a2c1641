# bzgrep and zstdgrep also exit with status 1 if they cannot decompress a file.
__urmia_no_match_hook=__urmia_verify_no_match

# __urmia_verify_no_match PROGRAM ARG... fails if a search found nothing because it could not read its files.
__urmia_verify_no_match() {
	case ${1##*/} in
	bz*grep) __urmia_check_archives bzip2 .bz2 "${@:2}" ;;
	zstdgrep) __urmia_check_archives zstd .zst "${@:2}" ;;
	esac
}

# __urmia_check_archives PROGRAM SUFFIX ARG... fails if PROGRAM cannot read a search's file with SUFFIX.
__urmia_check_archives() {
	local __argument __has_pattern=
	for __argument in "${@:3}"; do
		[[ $__argument != -* ]] || continue
		[[ ! $__has_pattern || $__argument != *"$2" ]] || "$1" -cdf -- "$__argument" >/dev/null || return
		__has_pattern=1
	done
}
