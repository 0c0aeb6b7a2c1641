package decode

import "io"

// EncodeAndReport is [EncodeForName] for a caller that must undo the encoding later. After the returned
// function has succeeded, *compressedPlain says whether it compressed output that was not compressed.
func EncodeAndReport(name string, fill func(io.Writer) error, compressedPlain *bool) func(io.Writer) error {
	return EncodeForName(name, func(w io.Writer) error {
		if !RequiresOneFormat(w) {
			return fill(w)
		}
		var head headRecorder
		err := fill(encoderInput{io.MultiWriter(&head, w)})
		*compressedPlain = detectCodec(head) == nil
		return err
	})
}

// A headRecorder keeps the first HeadSize bytes that are written to it.
type headRecorder []byte

func (h *headRecorder) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), HeadSize-len(*h))]...)
	return len(data), nil
}
