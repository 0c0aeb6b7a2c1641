package job

import (
	"fmt"
	"slices"
)

// maxLosses bounds the epochs that a status keeps.
const maxLosses = 200

// Learning is how far a built-in learner has come.
type Learning struct {
	// Rows counts those read so far, and from the first epoch's end on those that are trained on.
	Rows int64 `json:"rows"`
	// Columns has the types of a table's columns.
	Columns Text `json:"columns,omitempty"`
	// Epochs is how many there will be. It is known once the first has ended.
	Epochs int `json:"epochs,omitempty"`
	// So many Checkpoints were made, and held the training up for CheckpointTime.
	Checkpoints    int      `json:"checkpoints,omitempty"`
	CheckpointTime Duration `json:"checkpoint_time,omitzero"`
	// Resumed is the epoch whose checkpoint the training went on from, after it had lost a node.
	Resumed int `json:"resumed,omitempty"`
	// Measure names the loss.
	Measure string `json:"measure,omitempty"`
	// Losses has the epochs that have ended; of very many, the first and the latest.
	Losses []Epoch `json:"losses,omitempty"`
}

// An Epoch is the mean loss of one pass over the rows, and then that on the rows held out.
type Epoch struct {
	Number  int      `json:"epoch"`
	Loss    float64  `json:"loss"`
	Holdout *float64 `json:"holdout,omitempty"`
}

// Add notes an epoch. It leaves earlier copies of l as they are.
func (l *Learning) Add(epoch Epoch) {
	if len(l.Losses) == maxLosses {
		l.Losses = slices.Concat(l.Losses[:maxLosses/2], l.Losses[maxLosses/2+1:])
	}
	l.Losses = append(l.Losses, epoch)
}

// Latest returns the last epoch that has ended, or one with the number 0.
func (l *Learning) Latest() Epoch {
	if l == nil || len(l.Losses) == 0 {
		return Epoch{}
	}
	return l.Losses[len(l.Losses)-1]
}

// Describe puts an epoch's losses in words.
func (l *Learning) Describe(epoch Epoch) string {
	if epoch.Holdout == nil {
		return fmt.Sprintf("%s %.4f", l.Measure, epoch.Loss)
	}
	return fmt.Sprintf("%s %.4f, held out %.4f", l.Measure, epoch.Loss, *epoch.Holdout)
}
