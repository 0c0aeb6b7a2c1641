package task

import (
	"slices"
	"strings"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
)

// buildPhaseEnvironment returns the variables that all of a phase's tasks have.
func (w *worker) buildPhaseEnvironment(p *phase) ([]string, error) {
	env, err := applyLocale(w.Env, w.job.Definition.UTF8)
	if err != nil {
		return nil, err
	}
	// A job that another job's task starts must not inherit that task's variables.
	taskPrefixes := append([]string{"URMIA_IN"}, hadoopTaskPrefixes...)
	childSetting := ps.Child{}.Setting()
	env = slices.DeleteFunc(env, func(variable string) bool {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(variable, prefix) }
		return slices.ContainsFunc(taskPrefixes, hasPrefix) || sameKey(variable, childSetting)
	})
	env = withSettings(env, "URMIA_JOB="+w.job.ID.String(), "URMIA_NODE="+w.Node)
	env = withSettings(env, w.listHadoopPhaseVariables(p)...)
	for _, variable := range p.Env {
		env = withSettings(env, string(variable))
	}
	return env, nil
}

// addToPath puts dir first in PATH, so that a sent file takes precedence over a program of the same
// name, as under Hadoop.
func (p *phase) addToPath(dir string) {
	searchPath := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range p.env {
		if value, found := strings.CutPrefix(variable, "PATH="); found {
			searchPath = value
		}
	}
	p.env = withSettings(p.env, "PATH="+dir+":"+searchPath)
}

// withSettings returns env with each of the settings in place of any earlier one.
func withSettings(env []string, settings ...string) []string {
	env = slices.Grow(slices.Clone(env), len(settings))
	for _, setting := range settings {
		env = append(slices.DeleteFunc(env, func(old string) bool { return sameKey(old, setting) }), setting)
	}
	return env
}

// settings returns what one task adds to the phase's environment, less what the user has set.
func (p *phase) settings(home string, settings ...string) []string {
	if home != "" {
		settings = append(settings, "HOME="+home, "TMPDIR="+home)
	}
	return slices.DeleteFunc(settings, func(setting string) bool {
		return slices.ContainsFunc(p.Env, func(own job.Text) bool { return sameKey(string(own), setting) })
	})
}

func sameKey(a, b string) bool { return strings.HasPrefix(a, b[:strings.IndexByte(b, '=')+1]) }
