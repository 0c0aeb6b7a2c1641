package boltfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/urmia/urmia/internal/check"
)

func TestADamagedFileIsAnErrorAndStaysAsItIs(t *testing.T) {
	path, bucket, page := filepath.Join(t.TempDir(), "whole.db"), []byte("things"), os.Getpagesize()
	db := check.Must(Open(path, bucket))
	check.OK(t, db.Update(func(tx *bbolt.Tx) error {
		for i := range 5000 {
			check.OK(t, tx.Bucket(bucket).Put(fmt.Append(nil, i), make([]byte, 100)))
		}
		return nil
	}))
	check.OK(t, db.Close())
	check.OK(t, check.Must(Open(path, bucket)).Close())

	whole := check.Must(os.ReadFile(path))
	overwritten := func(at int, with byte) []byte {
		return slices.Concat(whole[:at*page], bytes.Repeat([]byte{with}, 2*page), whole[(at+2)*page:])
	}
	for name, content := range map[string][]byte{
		"start": overwritten(0, 0), "zeros": overwritten(10, 0), "noise": overwritten(10, 0xA7), "short": whole[:8*page],
	} {
		path := filepath.Join(t.TempDir(), name+".db")
		check.OK(t, os.WriteFile(path, content, 0o600))
		_, err := Open(path, bucket)
		check.Fails(t, err, path)
		check.Equal(t, bytes.Equal(check.Must(os.ReadFile(path)), content), true)
	}
}
