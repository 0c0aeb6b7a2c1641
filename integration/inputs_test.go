package integration

import "testing"

// submitOnExport copies the directory "in" into an export, and makes the arguments below "in" refer to the copy.
const submitOnExport = `copy=$(mktemp -d "$EXPORT_DIR/XXXXXX") && chmod 755 "$copy" && cp -a in "$copy" || exit
for argument; do
	shift
	case $argument in in | in/*) argument=/nodes/n1/files/${copy##*/}/$argument ;; esac
	set -- "$@" "$argument"
done
exec urmia job submit -o "$@"`

func TestInputs_LocalFiles(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"inputs", "links"} {
		t.Run(dir, func(t *testing.T) { runScripts(t, dir, `exec urmia run "$@"`) })
	}
}

func TestInputs_Cluster(t *testing.T) {
	c := startCluster(t)
	env := append(c.Env(), "EXPORT_DIR="+c.Runner("n1").ExportDir)
	t.Run("objects", func(t *testing.T) {
		runScripts(t, "inputs", `urmia put in in && exec urmia job submit -o "$@"`, env...)
	})
	t.Run("exports", func(t *testing.T) { runScripts(t, "inputs", submitOnExport, env...) })
	t.Run("links", func(t *testing.T) { runScripts(t, "links", submitOnExport, env...) })
}
