package decode

import "bytes"

// A binaryFormat is an archive, table or compression format that Urmia recognizes and does not decode.
type binaryFormat struct {
	name   string
	offset int
	magic  string
	// contains must also occur in the head, if a text could start with magic.
	contains string
}

const zipName = "zip or spreadsheet"

var binaryFormats = []binaryFormat{
	{name: zipName, magic: "PK\x03\x04"},
	{name: zipName, magic: "PK\x05\x06"}, // empty
	{name: zipName, magic: "PK\x07\x08"}, // spanned
	{name: "tar", offset: 257, magic: "ustar\x00"},
	{name: "tar", offset: 257, magic: "ustar  \x00"},
	{name: "7z", magic: "7z\xbc\xaf\x27\x1c"},
	{name: "RAR", magic: "Rar!\x1a\x07"},
	{name: "cpio", magic: "070701", contains: "\x00"},
	{name: "cpio", magic: "070707", contains: "\x00"},
	{name: "compress (.Z)", magic: "\x1f\x9d"},
	{name: "lzma", magic: "\x5d\x00\x00"},
	{name: "lzip", magic: "LZIP\x01"},
	{name: "lzop", magic: "\x89LZO\x00"},
	{name: "Snappy", magic: "\xff\x06\x00\x00sNaPpY"},
	{name: "Snappy", magic: "\x82SNAPPY\x00"},
	{name: "zlib", magic: "\x78\x9c"},
	{name: "zlib", magic: "\x78\xda", contains: "\x00"},
	{name: "Parquet", magic: "PAR1", contains: "\x00"},
	{name: "ORC", magic: "ORC", contains: "\x00"},
	{name: "Avro", magic: "Obj\x01", contains: "avro."},
	{name: "Arrow", magic: "ARROW1\x00"},
	{name: "Hadoop SequenceFile", magic: "SEQ\x06"},
	{name: "SQLite", magic: "SQLite format 3\x00"},
	{name: "HDF5", magic: "\x89HDF\r\n\x1a\n"},
	{name: "NumPy", magic: "\x93NUMPY"},
	{name: "Microsoft Office", magic: "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"},
	{name: "PDF", magic: "%PDF-"},
	{name: "PNG", magic: "\x89PNG\r\n\x1a\n"},
	{name: "JPEG", magic: "\xff\xd8\xff"},
}

// detectBinaryFormat returns the name of the format of data that starts with head, or "".
func detectBinaryFormat(head []byte) string {
	for _, format := range binaryFormats {
		hasMagic := hasPrefix(head[min(format.offset, len(head)):], format.magic)
		if hasMagic && bytes.Contains(head, []byte(format.contains)) {
			return format.name
		}
	}
	return ""
}
