// Package trust turns the one cluster key into everything that proves membership: the TLS
// identity of every port and client, the ZooKeeper password, and the seal on stored records.
//
// Whoever holds the key may do anything, and nobody else may do anything. So there is no
// authority and no names: both ends of a connection show the same derived public key.
package trust

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

const filePrefix = "urmia-key-1:"

// ErrOtherKey means that the other end of a connection is not of this cluster.
var ErrOtherKey = errors.New("it has a different cluster key")

// A Key is a cluster's secret.
type Key [32]byte

// NewKey returns a random key.
func NewKey() Key {
	var key Key
	_, _ = rand.Read(key[:]) // never fails
	return key
}

// Save writes the key to a new file that only its owner can read. It never replaces a file.
func (k Key) Save(file string) error {
	pending, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer pending.Cleanup()
	if _, err := fmt.Fprintf(pending, "%s%x\n", filePrefix, k[:]); err != nil {
		return err
	}
	if err := pending.Sync(); err != nil {
		return err
	}
	if err = os.Link(pending.Name(), file); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never replaced", file)
	}
	return err
}

// LoadKey reads a key file.
func LoadKey(file string) (Key, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return Key{}, fmt.Errorf("read the cluster key: %w", err)
	}
	digits, ok := strings.CutPrefix(strings.TrimSpace(string(text)), filePrefix)
	key, err := hex.DecodeString(digits)
	if !ok || err != nil || len(key) != len(Key{}) {
		return Key{}, fmt.Errorf("%s is not a cluster key; `urmia keygen FILE` makes one", file)
	}
	return Key(key), nil
}

func (k Key) derive(purpose string) []byte {
	secret, err := hkdf.Key(sha256.New, k[:], nil, "urmia/1/"+purpose, 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return secret
}

// ZooKeeperPassword is what ZooKeeper's ACLs demand. It tells nothing of the key.
func (k Key) ZooKeeperPassword() string { return hex.EncodeToString(k.derive("zookeeper")) }

// SealSecret signs the records in ZooKeeper.
func (k Key) SealSecret() []byte { return k.derive("seal") }

// TLS returns the configuration for both ends of a connection.
func (k Key) TLS() *tls.Config {
	private := ed25519.NewKeyFromSeed(k.derive("tls"))
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		panic(err) // only for a kind of key that x509 does not know
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
		// The handshake proves that the peer owns its certificate's key. VerifyConnection then pins
		// that key, in place of a chain and a host name.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			theirs, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !bytes.Equal(theirs, public) {
				return ErrOtherKey
			}
			return nil
		},
		DynamicRecordSizingDisabled: true,
	}
}
