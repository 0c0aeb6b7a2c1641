package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/urmia/urmia/job"
)

const (
	barWidth = 24
	// barInterval also keeps the bar from flashing up for a short job.
	barInterval = 200 * time.Millisecond
	clearLine   = "\r\x1b[K"
)

// A progressBar is one line on a terminal, redrawn as a job goes on. A nil one shows nothing.
type progressBar struct {
	mu       sync.Mutex
	status   job.Status
	started  time.Time
	timer    *time.Timer
	drawn    bool
	finished bool
}

func newProgressBar() *progressBar {
	if !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	b := &progressBar{started: time.Now()}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer = time.AfterFunc(barInterval, b.draw)
	return b
}

// shower returns the function that takes each new status, or nil if nobody is looking.
func (b *progressBar) shower() func(job.Status) {
	if b == nil {
		return nil
	}
	return func(status job.Status) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.status = status
	}
}

func (b *progressBar) draw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished {
		return
	}
	b.timer.Reset(barInterval)
	if len(b.status.Phases) == 0 {
		return
	}
	phase := currentPhase(b.status)
	filled := barWidth * phase.Tasks / max(phase.Total, 1)
	if epoch := phase.Learning.Latest(); epoch.Number > 0 {
		filled = barWidth * epoch.Number / phase.Learning.Epochs
	}
	line := fmt.Sprintf("[%-*s] %s  %v", barWidth, strings.Repeat("#", filled), progressOf(b.status), time.Since(b.started).Round(time.Second))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	b.drawn = true
	fmt.Fprint(os.Stderr, clearLine+line)
}

// note tells the user something without tearing the bar.
func (b *progressBar) note(message string) {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.erase()
	}
	note(message)
}

func (b *progressBar) erase() {
	if b.drawn {
		fmt.Fprint(os.Stderr, clearLine)
	}
	b.drawn = false
}

// finish takes the bar away for good.
func (b *progressBar) finish() {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.finished = true
		b.erase()
	}
}

func currentPhase(status job.Status) job.PhaseStatus {
	for _, phase := range status.Phases {
		if phase.Tasks < phase.Total {
			return phase
		}
	}
	return status.Phases[len(status.Phases)-1]
}

func progressOf(status job.Status) string {
	var parts []string
	for _, phase := range status.Phases {
		if epoch := phase.Learning.Latest(); epoch.Number > 0 {
			parts = append(parts, fmt.Sprintf("epoch %d/%d, %s", epoch.Number, phase.Learning.Epochs, phase.Learning.Describe(epoch)))
		} else {
			parts = append(parts, fmt.Sprintf("%s %d/%d", phase.Kind, phase.Tasks, phase.Total))
		}
	}
	if status.FailureCount > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", status.FailureCount))
	}
	if status.Open {
		parts = append(parts, "open")
	}
	return strings.Join(parts, ", ")
}
