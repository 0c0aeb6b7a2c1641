package launch

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/urmia/urmia/internal/command"
)

// openScriptPipes creates the pipes for command.ReportDescriptor and, if the task needs it,
// command.WaitDescriptor. It polls their read ends and returns their write ends, also after an error.
func (r *run) openScriptPipes() (writeEnds []int, err error) {
	report, err := r.pipe()
	if err != nil {
		return nil, err
	}
	r.polled[pollReport].Fd = int32(report[0])
	writeEnds = append(writeEnds, report[1])
	if !r.NeedsWait {
		return writeEnds, nil
	}
	wait, err := r.pipe()
	if err != nil {
		return writeEnds, err
	}
	// End of file on this pipe is one more exit to wait for.
	r.polled = append(r.polled, unix.PollFd{Fd: int32(wait[0])})
	return append(writeEnds, wait[1]), nil
}

// appendScriptFiles extends a child's descriptor table with writeEnds, from command.ReportDescriptor on.
func appendScriptFiles(files []uintptr, writeEnds []int) []uintptr {
	const closed = ^uintptr(0)
	for len(files) < command.ReportDescriptor {
		files = append(files, closed)
	}
	for _, fd := range writeEnds {
		files = append(files, uintptr(fd))
	}
	return files
}

// parseReportedStatuses adds the decimal lines in data to r.Reported. A line may continue in the next call.
func (r *run) parseReportedStatuses(data []byte) {
	const statusCount = 256
	for _, char := range data {
		if '0' <= char && char <= '9' {
			r.reportedStatus = (r.reportedStatus*10 + int(char-'0')) % statusCount
			continue
		}
		if r.reportedStatus != 0 && !slices.Contains(r.Reported, r.reportedStatus) {
			r.Reported = append(r.Reported, r.reportedStatus)
		}
		r.reportedStatus = 0
	}
}
