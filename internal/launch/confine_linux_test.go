package launch

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/urmia/urmia/internal/check"
)

var nobody = &User{UID: 65534, GID: 65534}

// newOpenDirectory returns a directory whose mode lets any user write.
func newOpenDirectory(t *testing.T) string {
	directory := check.Must(os.MkdirTemp("", "urmia-confine"))
	t.Cleanup(func() { check.OK(t, os.RemoveAll(directory)) })
	check.OK(t, os.Chmod(directory, 0o777))
	return directory
}

// startConfined starts a launcher whose tasks may also use the system's paths.
func startConfined(t *testing.T, confinement Confinement) *Launcher {
	read, write := SystemPaths("")
	confinement.Enforce = true
	confinement.Read = append(confinement.Read, read...)
	confinement.Write = append(confinement.Write, write...)
	launcher := check.Must(Start(&confinement))
	t.Cleanup(launcher.Close)
	return launcher
}

func TestConfinement_EachABI(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run tasks as another user")
	}
	kernelABI := check.Must(llsyscall.LandlockGetABIVersion())
	for abi := abiRename; abi <= min(kernelABI, len(landlockConfigs)); abi++ {
		t.Run(fmt.Sprint(abi), func(t *testing.T) { checkConfinement(t, abi) })
	}
}

func checkConfinement(t *testing.T, abi int) {
	export, scratch := newOpenDirectory(t), newOpenDirectory(t)
	exported, socket := filepath.Join(export, "file"), filepath.Join(newOpenDirectory(t), "socket")
	check.OK(t, os.WriteFile(exported, []byte("data"), 0o600))
	check.OK(t, os.Chmod(exported, 0o666))
	listener := check.Must(net.Listen("unix", socket))
	defer listener.Close()
	check.OK(t, os.Chmod(socket, 0o777))
	launcher := startConfined(t, Confinement{
		User: nobody, MaxABI: abi, Read: []string{export}, Write: []string{scratch, socket},
	})

	for _, allowed := range []string{
		`mkdir a b; echo x >a/f; perl -e 'rename "a/f", "b/f" or die $!'`,
		`echo x >f; echo y >f; truncate -s 0 f; test ! -s f`,
		`perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or die $!' ` + socket,
	} {
		result := check.Must(runScript(t.Context(), launcher, scratch, allowed))
		check.Equal(t, result.Stopped+string(result.Stderr), "")
		check.Equal(t, result.Statuses, []int{0})
	}
	for _, denied := range []string{
		`perl -e 'truncate shift, 0 or die $!' `,
		`perl -MFcntl -e 'sysopen F, shift, O_RDONLY | O_TRUNC or die $!' `,
		`perl -MFcntl -e 'sysopen F, shift, O_ACCMODE | O_TRUNC or die $!' `,
		`: >`,
		`ln -t . `,
	} {
		result := check.Must(runScript(t.Context(), launcher, scratch, denied+exported))
		check.Equal(t, denied+string(check.Must(os.ReadFile(exported))), denied+"data")
		check.Equal(t, result.Statuses[0] != 0, true)
	}
}

func TestConfinement_InsufficientABI(t *testing.T) {
	for expected, confinement := range map[string]Confinement{
		"ABI 1, which denies moving a file": {MaxABI: 1, User: nobody},
		"which lets a task signal a runner": {MaxABI: abiSignals - 1},
	} {
		result := check.Must(runScript(t.Context(), startConfined(t, confinement), "/", "true"))
		check.Contains(t, result.Stopped, expected)
	}
}
