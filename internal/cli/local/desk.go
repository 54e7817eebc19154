package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/render"
)

// desk is the person who runs the build, if there is one. It takes one matter at a time, and holds the jobs' output back meanwhile.
type desk struct {
	out *output
	// in is nil unless it is a terminal.
	in                  io.Reader
	unblocks, hasShells bool

	mu sync.Mutex
}

func newDesk(opts Options, out *output) *desk {
	d := &desk{out: out, unblocks: opts.Unblock, hasShells: opts.Shell}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		d.in = os.Stdin
	}
	return d
}

func (d *desk) engage() (disengage func()) {
	d.mu.Lock()
	d.out.pause()
	return func() {
		d.out.resume()
		d.mu.Unlock()
	}
}

// holdEnv has a failed job's pod held only if somebody is to enter it.
func (d *desk) holdEnv() map[string]string {
	if d.hasShells {
		return map[string]string{render.HoldVar: longestHold.String()}
	}
	return map[string]string{render.HoldVar: "0"}
}

// debug opens a shell in a held pod if its failure counts, and then lets the pod go.
func (d *desk) debug(ctx context.Context, name, uuid string, cluster pods, counts bool) {
	if counts {
		defer d.engage()()
		d.out.prompt("==> %s has failed. This is a shell in its pod; the build goes on when you leave it\n", name)
		_ = cluster.enter(ctx, uuid) // its status is that of the last command, and it prints its own errors
	}
	if err := cluster.release(ctx, uuid); err != nil && ctx.Err() == nil {
		d.out.job(name, "slipway: releasing its pod: "+err.Error())
	}
}

// unblock returns the answers to a block or input step by their keys, unless the build is to stop there.
func (d *desk) unblock(ctx context.Context, step *pipeline.Step) (answers map[string]string, isUnblocked bool) {
	name := shorten(step.Name(), longestName)
	switch {
	case d.unblocks:
		d.out.job(name, "unblocked, with its defaults")
		return d.defaults(name, step.Fields), true
	case d.in == nil:
		d.out.job(name, "the build stops here, since there is no terminal to ask in; --unblock goes on")
		return nil, false
	}
	defer d.engage()()
	d.out.prompt("==> %s\n", strings.TrimSpace(step.Name()+"\n"+step.Prompt))
	answers = map[string]string{}
	for _, field := range step.Fields {
		answer, err := d.ask(ctx, field)
		if err != nil {
			return nil, false
		}
		answers[field.Key] = answer
	}
	d.out.prompt("Go on? [y/N] ")
	if reply, _ := d.readLine(ctx); !slices.Contains([]string{"y", "yes"}, strings.ToLower(reply)) {
		return nil, false
	}
	return answers, true
}

func (d *desk) defaults(name string, fields []pipeline.Field) map[string]string {
	answers := map[string]string{}
	for _, field := range fields {
		answers[field.Key] = strings.Join(field.Default, "\n")
		if answers[field.Key] == "" && !field.IsOptional {
			d.out.job(name, fmt.Sprintf("the field %s has no default, so that meta-data is not set", field.Key))
		}
	}
	return answers
}

// ask asks until the answer will do.
func (d *desk) ask(ctx context.Context, field pipeline.Field) (string, error) {
	if field.Hint != "" {
		d.out.prompt("  %s\n", field.Hint)
	}
	for i, option := range field.Options {
		d.out.prompt("  %d. %s\n", i+1, cmp.Or(option.Label, option.Value))
	}
	for {
		d.out.prompt("%s [%s]: ", cmp.Or(field.Label, field.Key), strings.Join(field.Default, ", "))
		reply, err := d.readLine(ctx)
		if err != nil {
			return "", err
		}
		answer, fix := answerTo(field, reply)
		if fix == "" {
			return answer, nil
		}
		d.out.prompt("%s\n", fix)
	}
}

// answerTo makes a reply into a field's meta-data, or says how to mend it.
func answerTo(field pipeline.Field, reply string) (answer, fix string) {
	switch {
	case reply == "" && len(field.Default) == 0 && !field.IsOptional:
		return "", "It needs an answer."
	case reply == "":
		return strings.Join(field.Default, "\n"), ""
	case field.Options != nil:
		return choose(field, reply)
	}
	if format, err := regexp.Compile("^(?:" + field.Format + ")$"); field.Format != "" && err == nil && !format.MatchString(reply) {
		return "", "It has to match " + field.Format
	}
	return reply, ""
}

// choose takes options by their values or their numbers.
func choose(field pipeline.Field, reply string) (answer, fix string) {
	choices := []string{reply}
	fix = fmt.Sprintf("Give a number from 1 to %d.", len(field.Options))
	if field.IsMultiple {
		choices, fix = strings.Split(reply, ","), fmt.Sprintf("Give numbers from 1 to %d, with commas between them.", len(field.Options))
	}
	var values []string
	for _, choice := range choices {
		choice = strings.TrimSpace(choice)
		i := slices.IndexFunc(field.Options, func(o pipeline.Option) bool { return o.Value == choice })
		if number, err := strconv.Atoi(strings.TrimPrefix(choice, "#")); err == nil && number >= 1 && number <= len(field.Options) {
			if i >= 0 && i != number-1 {
				return "", fmt.Sprintf("That is one option's value and another's number. Write #%d or #%d.", i+1, number)
			}
			i = number - 1
		}
		if i < 0 {
			return "", fix
		}
		values = append(values, field.Options[i].Value)
	}
	return strings.Join(values, "\n"), ""
}

// readLine reads nothing ahead, which would be lost to a shell. A terminal gives one line to each read.
func (d *desk) readLine(ctx context.Context) (string, error) {
	type result struct {
		line string
		err  error
	}
	read := make(chan result, 1)
	go func() {
		line := make([]byte, 64<<10)
		n, err := d.in.Read(line)
		read <- result{strings.TrimSpace(string(line[:n])), err}
	}()
	select {
	case r := <-read:
		return r.line, r.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
