package cli

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Work that ends sooner than this shows no bar.
const patience = 300 * time.Millisecond

// progress shows a bar once the work has proved long.
type progress struct {
	out      io.Writer
	showFrom time.Time

	mu              sync.Mutex
	read            int64
	bar             *progressbar.ProgressBar
	shown, finished bool
}

// Write drops the bar's early frames. The bar itself runs from the first byte, so that its speed is right.
func (p *progress) Write(frame []byte) (int, error) {
	if !p.shown {
		return len(frame), nil
	}
	return p.out.Write(frame)
}

func (p *progress) add(read int, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished {
		return
	}
	if p.bar == nil {
		if total == 0 {
			total = -1
		}
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p), progressbar.OptionSetDescription("Reading"),
			progressbar.OptionShowCount(), progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	p.read, p.shown = p.read+int64(read), time.Now().After(p.showFrom)
	_ = p.bar.Set64(p.read)
}

func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = true
	if p.shown {
		_ = p.bar.Clear()
	}
}
