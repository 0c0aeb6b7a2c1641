package learn

import (
	"math"
)

// A pace says when a worker settles with the servers, and how boldly it steps meanwhile.
//
// Workers that each correct the same error would overshoot if their changes were just added up. So
// each takes larger steps, as if it had the others' rows too, and the servers get a part of its change.
type pace struct {
	workers int
	// A row counts as copies rows, and a change is divided by that. Steps grow by boost.
	copies, boost float32
	// steps estimates the updates of all workers so far. It was at known when the clock was last read,
	// and at started when the training did.
	steps, known, started float64
	// A round has length rows, of which left are to come. The first epoch's rounds are not counted.
	length, left, roundsLeft int
	// untilMark is after how many more rows the next is one whose keys are settled.
	untilMark int
	// ticket is the number, among those of all workers, of this worker's latest round.
	ticket int
}

const (
	// If n workers correct the same error, each unaware of the others, the corrections add up to at most
	// maxGain times the error. From π/2 on, they could swing ever wider.
	maxGain  = 1.25
	maxBoost = 32
	// A round has roundGrowth times the root of the steps so far, since that is how steps shrink.
	roundGrowth, minRound, maxRound = 4, 16, 1 << 14
	// A round settles the keys of one in markEvery rows, and of at least minMarked. So a key is settled
	// the more often the more it is used, and most of the rare ones only when the epoch ends.
	markEvery, minMarked = 128, 16
	// A replica of up to smallModel cells is settled whole.
	smallModel = 1 << 12
)

func newPace(workers int, steps float64) pace {
	copies := max(1, float32(workers)/maxGain)
	p := pace{workers: workers, copies: copies, boost: min(copies, maxBoost), steps: steps, known: steps, started: steps}
	p.setLength(p.roundAt(steps))
	return p
}

func (p *pace) roundAt(steps float64) int {
	if p.workers == 1 {
		return math.MaxInt
	}
	return int(min(max(roundGrowth*math.Sqrt(steps), minRound), maxRound))
}

func (p *pace) planRounds(rows, total, epoch int) {
	if p.workers > 1 {
		p.roundsLeft = 1 + total/p.workers/p.roundAt(p.started+float64(total)*(float64(epoch)-0.9))
		p.setLength(max(1, (rows+p.roundsLeft-1)/p.roundsLeft))
	}
}

func (p *pace) setLength(length int) {
	p.length, p.left = length, length
	p.nextMark()
}

func (p *pace) nextMark() {
	if p.untilMark = p.left; p.workers > 1 {
		p.untilMark = min(max(1, p.length/minMarked), markEvery, p.left)
	}
}

// advance notes that up to untilMark rows have been learnt, the last of which has these keys.
func (w *worker) advance(rows int, numbers []uint32) error {
	if w.left, w.untilMark = w.left-rows, w.untilMark-rows; w.untilMark > 0 {
		return nil
	}
	if w.shared.mark(numbers); w.left > 0 {
		w.nextMark()
		return nil
	}
	err := w.pushMarked()
	if w.roundsLeft == 0 {
		w.length = w.roundAt(w.steps)
	} else if w.roundsLeft--; err == nil {
		err = w.EndRound()
	}
	if err == nil {
		err = w.shared.pullMarked()
	}
	w.readClock()
	w.setLength(w.length)
	return err
}

// pushMarked sends the less of a change, the more rounds others have ended since it was begun.
func (w *worker) pushMarked() error {
	ticket, err := w.Ticket()
	if err != nil {
		return err
	}
	part := min(1/w.copies, maxGain/float32(max(ticket-w.ticket, 1)))
	w.ticket = ticket
	w.shared.row(clock)[0] += float32(w.steps-w.known) / float32(w.workers) / part // all workers' steps meet in this row
	w.shared.mark([]uint32{clock})
	if len(w.shared.cells) <= smallModel {
		w.shared.mark(numbersFrom(1, w.shared))
	}
	return w.shared.push(w.shared.marked, part)
}

// pushAll ends an epoch's last round, and sends all other changes too.
func (w *worker) pushAll() error {
	if w.workers == 1 {
		return nil
	}
	if err := w.pushMarked(); err != nil {
		return err
	}
	if err := w.shared.pullMarked(); err != nil {
		return err
	}
	return w.shared.pushAll(1 / w.copies)
}

func (w *worker) readClock() {
	if w.workers > 1 {
		w.steps = w.started + float64(w.shared.row(clock)[0])
		w.known = w.steps
	}
}
