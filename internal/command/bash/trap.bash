# __urmia_trap trap ACTION SIGNAL... keeps the prelude's ERR trap, which runs ACTION on a failure.
__urmia_trap() {
	"$@" || return
	[[ $2 != -- ]] || shift
	case $2 in - | ERR) __urmia_user_trap= ;; -*) ;; *) __urmia_user_trap=$2 ;; esac
	__urmia_trap_errors
}
