package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Validate checks all that can be checked without parsing the commands.
func (r Request) Validate() error {
	if err := r.refuseURLs(); err != nil {
		return err
	}
	d := r.Definition
	encoded, _ := json.Marshal(d)
	savesEach := d.SavePattern() != ""
	switch {
	case len(d.Phases) == 0:
		return Errorf(Invalid, "a job needs a phase: -m, -r or -t")
	case len(d.Phases) > maxPhases:
		return Errorf(Invalid, "a job has at most %d phases", maxPhases)
	case len(encoded) > maxDefinitionSize:
		return Errorf(Invalid, "a job's definition has at most %v; send long scripts with -s", Size(maxDefinitionSize))
	case savesEach && slices.ContainsFunc(d.Phases, func(p Phase) bool { return p.Kind() != Map || p.Split > 0 }):
		return Errorf(Invalid, "--save %v is one output for each input, so all phases must be maps, without --split", d.Save)
	case savesEach && r.Open:
		return Errorf(Invalid, "--save %v needs all inputs at once, to check their outputs' names; the job cannot be open", d.Save)
	case foreignPattern.MatchString(string(d.Save)):
		return Errorf(Invalid, "--save %v: in a pattern, {} is the input's path and {.} is that without its extension, as in 'out/{.}.json'", d.Save)
	case d.Save == "-":
		return Errorf(Invalid, "--save - would make a file of that name; without --save, the result is printed")
	case strings.HasPrefix(string(d.Save), "~/"):
		return Errorf(Invalid, "--save %v: only a shell knows ~; leave it outside the quotes", d.Save)
	case d.Resume && !savesEach:
		return Errorf(Invalid, "--resume needs one output for each input, such as --save out/")
	case r.Range != nil && (len(r.Inputs) > 0 || r.Range.First > r.Range.Last):
		return Errorf(Invalid, "--range counts up, and takes the place of other inputs")
	case slices.ContainsFunc(d.Phases[1:], func(p Phase) bool { return p.Split > 0 }):
		return Errorf(Invalid, "--split cuts the job's inputs, so it is an option of the first phase")
	case d.Deadline < 0:
		return Errorf(Invalid, "the deadline is negative")
	}
	for i, phase := range d.Phases {
		if err := phase.validate(); err != nil {
			return Errorf(Invalid, "phase %d: %v", i+1, err)
		}
	}
	return nil
}

func (p Phase) validate() error {
	staleness := 0
	if p.Staleness != nil {
		staleness = *p.Staleness + 1
	}
	longest := max(len(p.Map), len(p.Reduce), len(p.Train))
	switch {
	case strings.TrimSpace(p.Command()) == "" || longest != len(p.Command()):
		return errors.New("it needs exactly one command: map, reduce or train")
	case strings.ContainsRune(p.Command()+string(p.Init+p.Combine), 0):
		return errors.New("a command cannot hold a NUL byte")
	case min(p.Retries, p.Workers, p.Servers, staleness, p.CPUs, p.Key, p.Reducers) < 0 || p.Timeout < 0 || min(p.TaskMemory, p.OutputLimit, p.Split) < 0:
		return errors.New("a count or limit is negative")
	case max(p.Reducers, p.Workers, p.Servers) > MaxParallelism:
		return fmt.Errorf("it can have at most %d reducers, workers or servers", MaxParallelism)
	case p.Kind() != Map && p.Split != 0:
		return errors.New("split is an option of a map phase")
	case p.Predicts() && p.Split != 0:
		return errors.New("@predict shares a large input out by itself, and takes no --split")
	case p.Kind() != Reduce && (p.Key != 0 || p.Reducers != 0 || p.Combine != ""):
		return errors.New("key, reducers and combine are options of a reduce phase, and come after its -r")
	case p.BuiltIn() && (p.Key != 0 || p.Combine != ""):
		return errors.New("a built-in reducer has its own key, and combines by itself")
	case Phase{Map: p.Combine}.BuiltIn():
		return errors.New("a combiner is a command; a built-in reducer needs none")
	case p.Kind() != Train && (p.Workers != 0 || p.Servers != 0 || p.Staleness != nil || p.From != "" && !p.Predicts()):
		return errors.New("workers, servers, staleness and from are options of a train phase")
	}
	for _, status := range p.OKExit {
		if status < 0 || status > 255 {
			return fmt.Errorf("%d is not an exit status", status)
		}
	}
	for _, setting := range p.Env {
		if strings.IndexByte(string(setting), '=') < 1 || strings.ContainsRune(string(setting), 0) {
			return fmt.Errorf("environment setting %q is not KEY=VALUE", setting)
		}
	}
	sent := map[string]Text{}
	for _, file := range p.Files {
		if file == "" {
			return errors.New("the name of a file to send is empty")
		}
		base := path.Base(string(file))
		if other, taken := sent[base]; taken {
			return fmt.Errorf("files %v and %v would both be sent as %v", other, file, Text(base))
		}
		sent[base] = file
	}
	return nil
}
