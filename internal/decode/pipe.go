package decode

import (
	"cmp"
	"io"
)

// runPipe passes what produce writes to consume, which runs on another goroutine and must read until
// io.EOF or fail. The error of either side ends the other.
func runPipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	reader, writer := io.Pipe()
	consumed := make(chan error, 1)
	go func() {
		err := consume(reader)
		reader.CloseWithError(err)
		consumed <- err
	}()
	err := produce(writer)
	writer.CloseWithError(err)
	return cmp.Or(err, <-consumed)
}
