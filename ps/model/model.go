// Package model stores trained models as NumPy .npz files, and predicts, scores and recommends with
// them. docs/training.md lists the arrays.
package model

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/records"
)

// Format is the version of the files that this package writes.
const Format = 1

// The learners.
const (
	Logistic = "logistic"
	PA       = "pa"
	MF       = "mf"
	// Program is that of a model that is the tables of a user's own program.
	Program = "program"
)

// Settings are a learner's options.
type Settings struct {
	// Epochs is 0 to choose by the number of rows.
	Epochs  int     `json:"epochs"`
	Seed    uint64  `json:"seed"`
	Holdout float64 `json:"holdout"`
	Rate    float64 `json:"rate"`
	L1      float64 `json:"l1"`
	L2      float64 `json:"l2"`
	// AutoL2 lets the learner fit the penalty to the data.
	AutoL2    bool   `json:"auto_l2"`
	Variant   string `json:"variant,omitempty"`
	Rank      int    `json:"rank,omitempty"`
	Implicit  bool   `json:"implicit,omitempty"`
	Negatives int    `json:"negatives,omitempty"`
	// Label and Columns are those of a table.
	Label   job.Text         `json:"label,omitempty"`
	Columns []records.Column `json:"columns,omitempty"`
}

// Meta describes a model.
type Meta struct {
	Format   int      `json:"format"`
	Learner  string   `json:"learner"`
	Settings Settings `json:"settings,omitzero"`
	// Labels has the classes in order. The second of two is the positive one.
	Labels Labels `json:"labels,omitempty"`
	// Rows counts those of all trainings that led to the model. The rest is about the latest.
	Rows   int `json:"rows,omitempty"`
	Epochs int `json:"epochs,omitempty"`
	// Loss and Holdout are those of the last epoch.
	Loss    float64  `json:"loss,omitempty"`
	Holdout *float64 `json:"holdout_loss,omitempty"`
	// Ratings describes the values that a factorization has seen.
	Ratings Moments `json:"ratings,omitzero"`
	// State has the numbers, beside the arrays, that a training needs to go on.
	State State `json:"state,omitzero"`
	// Unfinished marks a checkpoint, and says how far its training had come.
	Unfinished *job.Learning `json:"unfinished,omitempty"`
	// Tables are those of a user's program.
	Tables []ps.Table `json:"tables,omitempty"`
}

// State is what an optimizer keeps for the model as a whole.
type State struct {
	// Steps counts the updates, and Passes the most epochs that any row has had.
	Steps  float64 `json:"steps"`
	Passes int     `json:"passes"`
	// Sharpness turns margins into log odds. Its squared gradients add up to Squares.
	Sharpness float64 `json:"sharpness,omitempty"`
	Squares   float64 `json:"squares,omitempty"`
	// Wrong counts the mistakes on rows that were new.
	Wrong float64 `json:"wrong,omitempty"`
	// Length is the mean number of features in the Measured rows that were new.
	Length   float64 `json:"length,omitempty"`
	Measured float64 `json:"measured,omitempty"`
	// Penalty is what AutoL2 has arrived at.
	Penalty float64 `json:"penalty,omitempty"`
	// Centers were taken from sparse rows' values. The model's bias makes up for them.
	Centers []Center `json:"centers,omitempty"`
}

// A Center is a usual value of a feature.
type Center struct {
	Key   uint64  `json:"id"`
	Value float32 `json:"value"`
}

// InputFormat returns how to read the model's kind of rows.
func (m *Meta) InputFormat(use records.Use) records.Format {
	format := records.Format{Use: use, Implicit: m.Settings.Implicit, Label: string(m.Settings.Label), Columns: m.Settings.Columns}
	if m.Learner == MF {
		format.Kind = records.Ratings
	} else if format.Label != "" {
		format.Kind = records.Table
	}
	return format
}

// A Model is what a built-in learner makes. It is either linear or a factorization.
type Model struct {
	Meta
	Linear
	Users, Items Side
	// User i has rated the items from Seen[SeenStarts[i]] up to the next user's.
	SeenStarts []int64
	Seen       []uint32
}

// Linear has weights for each feature, which add up to log odds. With two classes they are those of
// the positive one, and otherwise there is one for each class.
type Linear struct {
	// IDs has the features' keys, ascending, and Names a line for each, unless all are indices.
	IDs           []uint64
	Names         []byte
	Weights, Bias []float64
	// Cells has the optimizer's state for each feature, and then for the bias.
	Cells []float32
}

// A Side is the users or the items of a factorization.
type Side struct {
	Names                []byte // a line for each
	Factors, Bias, Cells []float32
}

func (m *Model) arrays() []array {
	if m.Learner == MF {
		all := []array{of("seen_starts", &m.SeenStarts), of("seen", &m.Seen)}
		for _, side := range []struct {
			name string
			*Side
		}{{"user", &m.Users}, {"item", &m.Items}} {
			rows := max(len(side.Bias), 1)
			all = append(all, of(side.name+"s", &side.Names), of(side.name+"_bias", &side.Bias),
				of(side.name+"_factors", &side.Factors, m.Settings.Rank), of(side.name+"_state", &side.Cells, len(side.Cells)/rows))
		}
		return all
	}
	weights := of("weights", &m.Weights)
	if m.Labels.Vectors() > 1 {
		weights = of("weights", &m.Weights, len(m.Labels))
	}
	names, state := of("names", &m.Names), of("state", &m.Cells, len(m.Cells)/(len(m.IDs)+1))
	names.optional, state.optional = true, true
	return []array{of("ids", &m.IDs), weights, of("bias", &m.Bias), names, state}
}

// Write writes the model as a .npz file.
func (m *Model) Write(w io.Writer) error { return write(w, m.Meta, m.arrays()) }

// Read reads a built-in learner's model.
func Read(data []byte) (*Model, error) {
	file, meta, err := open(data)
	if err != nil {
		return nil, err
	} else if meta.Learner == Program {
		return nil, errors.New("the model is a program's own tables, which only that program can use")
	}
	m := &Model{Meta: meta}
	if err := file.read(m.arrays()...); err != nil {
		return nil, err
	} else if !m.isWhole() {
		return nil, errDamaged
	}
	return m, nil
}

func lineCount(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

func (m *Model) isWhole() bool {
	if m.Learner != MF {
		vectors := m.Labels.Vectors()
		return (m.Learner == Logistic || m.Learner == PA) && len(m.Labels) > 1 && len(m.Bias) == vectors &&
			len(m.Weights) == vectors*len(m.IDs) && slices.IsSorted(m.IDs) && (len(m.Names) == 0 || lineCount(m.Names) == len(m.IDs))
	}
	for _, side := range []Side{m.Users, m.Items} {
		if rows := len(side.Bias); rows == 0 || m.Settings.Rank < 1 || lineCount(side.Names) != rows || len(side.Factors)%rows != 0 || len(side.Factors)/rows != m.Settings.Rank {
			return false
		}
	}
	starts := m.SeenStarts
	return len(starts) == len(m.Users.Bias)+1 && slices.IsSorted(starts) && starts[0] == 0 && starts[len(starts)-1] == int64(len(m.Seen)) &&
		!slices.ContainsFunc(m.Seen, func(item uint32) bool { return int(item) >= len(m.Items.Bias) })
}

// Vocabulary numbers the features from 1 in the model's order, after those that it is given.
func (l *Linear) Vocabulary(first ...uint64) (*records.Vocabulary, error) {
	v := records.NewVocabulary()
	if v.Number(first, make([]uint32, len(first)), nil); len(l.Names) > 0 {
		v.AddLines(l.Names)
	} else {
		v.Number(l.IDs, make([]uint32, len(l.IDs)), nil)
	}
	if !slices.Equal(v.Keys[1+len(first):], l.IDs) {
		return nil, errDamaged
	}
	return v, nil
}

// Vocabulary numbers the rows from 1.
func (s *Side) Vocabulary() (*records.Vocabulary, error) {
	v := records.NewVocabulary()
	if v.AddLines(s.Names); len(v.Keys) != 1+len(s.Bias) {
		return nil, errDamaged
	}
	return v, nil
}
