package model

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
)

var errDamaged = errors.New("the model is damaged")

// An array is one .npy file of a model, bound to a slice. Its bytes are the slice's memory.
type array struct {
	name, dtype string
	shape       []int
	optional    bool // it is left out when it is empty
	bytes       []byte
	allocate    func(size int) []byte
}

// of describes a slice as rows of a shape.
func of[T byte | uint32 | uint64 | int64 | float32 | float64](name string, values *[]T, row ...int) array {
	dtypes := map[string]string{"uint8": "|u1", "uint32": "<u4", "uint64": "<u8", "int64": "<i8", "float32": "<f4", "float64": "<f8"}
	rows := len(*values)
	for _, length := range row {
		rows /= max(length, 1)
	}
	return array{
		name: name, dtype: dtypes[fmt.Sprintf("%T", T(0))], shape: append([]int{rows}, row...), bytes: offheap.View[byte](*values),
		allocate: func(size int) []byte {
			*values = offheap.OnHeap[T](size / binary.Size(T(0)))
			return offheap.View[byte](*values)
		},
	}
}

// magic starts a .npy file of version 1.0. The length of its header follows.
const magic = "\x93NUMPY\x01\x00"

func (a array) description() []byte {
	return fmt.Appendf(nil, "{'descr': '%s', 'fortran_order': False, 'shape': (", a.dtype)
}

func write(w io.Writer, meta Meta, arrays []array) error {
	const alignment = 64
	meta.Format = Format
	encoded, err := json.Marshal(meta)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	for _, a := range append(arrays, of("meta", &encoded)) {
		if a.optional && len(a.bytes) == 0 {
			continue
		}
		header := a.description()
		for _, length := range a.shape {
			header = fmt.Appendf(header, "%d,", length)
		}
		header = append(header, "), }"...)
		header = append(append(header, bytes.Repeat([]byte{' '}, alignment-1-(len(magic)+2+len(header))%alignment)...), '\n')
		file, err := archive.CreateHeader(&zip.FileHeader{Name: a.name + ".npy", Method: zip.Store})
		if err == nil {
			_, err = file.Write(append(binary.LittleEndian.AppendUint16([]byte(magic), uint16(len(header))), header...))
		}
		for part := range slices.Chunk(a.bytes, 256<<10) { // each checksum on its way finds it in the cache
			if err == nil {
				_, err = file.Write(part)
			}
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

type file struct {
	*zip.Reader
	size int64
}

// maxInflation is the most that deflate can make of a byte.
const maxInflation = 1032

func (f file) read(arrays ...array) error {
	for _, a := range arrays {
		if err := f.readArray(a); err != nil && (!a.optional || !errors.Is(err, fs.ErrNotExist)) {
			return fmt.Errorf("%w: %s: %v", errDamaged, a.name, err)
		}
	}
	return nil
}

func (f file) readArray(a array) error {
	member, err := f.Open(a.name + ".npy")
	if err != nil {
		return err
	}
	defer member.Close()
	info, err := member.Stat()
	if err != nil {
		return err
	}
	start, err := a.readHeader(member)
	if err != nil {
		return err
	} else if info.Size() > maxInflation*f.size || info.Size() < start {
		return errors.New("its size is wrong")
	}
	if _, err = io.ReadFull(member, a.allocate(int(info.Size()-start))); err == nil {
		_, err = io.Copy(io.Discard, member) // the checksum is verified at the end
	}
	return err
}

// readHeader returns where the values start.
func (a array) readHeader(r io.Reader) (start int64, err error) {
	var first [len(magic) + 4]byte
	if _, err := io.ReadFull(r, first[:]); err != nil {
		return 0, err
	}
	start = int64(len(magic)+2) + int64(binary.LittleEndian.Uint16(first[len(magic):]))
	if first[len(magic)-2] > 1 { // later versions have four bytes for the length
		start += 2
	}
	rest, err := io.ReadAll(io.LimitReader(r, start-int64(len(first))))
	if wanted := bytes.TrimPrefix(a.description(), []byte("{'")); err == nil && !bytes.Contains(rest, wanted) {
		err = fmt.Errorf("it is not an array of %s", a.dtype)
	}
	return start, err
}

// ReadMeta reads the description of any model.
func ReadMeta(data []byte) (Meta, error) {
	_, meta, err := open(data)
	return meta, err
}

func open(data []byte) (f file, meta Meta, err error) {
	var encoded []byte
	f.size = int64(len(data))
	f.Reader, err = zip.NewReader(bytes.NewReader(data), f.size)
	if err != nil || f.read(of("meta", &encoded)) != nil || json.Unmarshal(encoded, &meta) != nil {
		return f, meta, errors.New("not a model that Urmia saved")
	}
	if meta.Format != Format {
		err = fmt.Errorf("the model has format %d, and this version of Urmia reads format %d", meta.Format, Format)
	}
	return f, meta, err
}
