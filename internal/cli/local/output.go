package local

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"
)

const (
	longestName = 40
	// shortestSecret is the agent's own limit. Masking anything shorter would garble the output, and so give it away.
	shortestSecret = 6
	ellipsis       = "…"
)

var (
	// control matches what a terminal would obey: whole escape sequences, and
	// any other control character but a tab.
	control = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]` + // a CSI sequence, such as a colour
		`|\x1b[\]_P^][^\a\x1b]*(?:\a|\x1b\\)` + // a string sequence, such as a title
		`|[\x00-\x08\x0a-\x1f\x7f-\x9f\x{2028}-\x{202e}\x{2066}-\x{2069}]`) // control characters, and those that break or reorder a line
	colour = regexp.MustCompile(`^\x1b\[[0-9;]*m$`)
)

// output interleaves whole lines from many jobs. Those are untrusted text, so it
// lets them do nothing to a terminal but colour it.
type output struct {
	mu       sync.Mutex
	w        io.Writer
	coloured bool
	secrets  []string
	isPaused bool
	heldBack strings.Builder
	broken   func() // called when nobody reads w any more
}

func newOutput(w io.Writer, broken func()) *output {
	file, isFile := w.(*os.File)
	coloured := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""
	return &output{w: w, coloured: coloured, broken: broken}
}

// say prints a line about the run itself.
func (o *output) say(format string, args ...any) { o.print("==> ", fmt.Sprintf(format, args...)) }

// job prints text from or about a job, with its name before each line.
func (o *output) job(name, text string) {
	o.print("["+o.mask(control.ReplaceAllString(name, ""))+"] ", text)
}

// Write prints the controller's log.
func (o *output) Write(text []byte) (int, error) {
	o.job("controller", string(text))
	return len(text), nil
}

func (o *output) print(prefix, text string) {
	if text == "" {
		return
	}
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(prefix + o.tame(line) + "\n")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isPaused {
		o.heldBack.WriteString(lines.String())
	} else {
		o.write(lines.String())
	}
}

// write needs the lock.
func (o *output) write(text string) {
	if _, err := io.WriteString(o.w, text); err != nil {
		o.broken()
	}
}

// pause holds back all but prompts, until resume.
func (o *output) pause() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isPaused = true
}

func (o *output) resume() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.write(o.heldBack.String())
	o.heldBack.Reset()
	o.isPaused = false
}

// prompt prints at once, and ends no line by itself.
func (o *output) prompt(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = o.tame(line)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.write(strings.Join(lines, "\n"))
}

// hide has a secret masked in each line. It is called before anything prints concurrently.
func (o *output) hide(secret string) {
	for line := range strings.Lines(secret) {
		if line := strings.TrimSpace(line); len(line) >= shortestSecret {
			o.secrets = append(o.secrets, line)
		}
	}
	slices.SortFunc(o.secrets, func(a, b string) int { return len(b) - len(a) }) // one may be part of another
}

// mask also finds the start of a secret that was shortened.
func (o *output) mask(text string) string {
	for _, secret := range o.secrets {
		text = strings.ReplaceAll(text, secret, "[REDACTED]")
		for n := len(secret) - 1; n >= shortestSecret && strings.Contains(text, ellipsis); n-- {
			text = strings.ReplaceAll(text, secret[:n]+ellipsis, "[REDACTED]")
		}
	}
	return text
}

func (o *output) tame(line string) string {
	line = strings.TrimRight(line, "\r\n")
	line = o.mask(line[strings.LastIndexByte(line, '\r')+1:])                // the last frame of a progress bar
	if plain := control.ReplaceAllString(line, ""); o.mask(plain) != plain { // an escape sequence splits a secret
		line = o.mask(plain)
	}
	var reset string
	line = control.ReplaceAllStringFunc(strings.ToValidUTF8(line, "\uFFFD"), func(sequence string) string {
		if !o.coloured || !colour.MatchString(sequence) {
			return ""
		}
		reset = "\x1b[0m"
		return sequence
	})
	return line + reset
}

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + ellipsis
	}
	return text
}
