package condition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// longest bounds the work, and with it how deep an expression can nest.
const longest = 16 << 10

// Scope is the attribute that holds a condition. It determines which variables the condition can use.
type Scope int

// The scopes of a condition.
const (
	Step              Scope = iota // a step's if
	StepNotification               // an if in a step's notify
	BuildNotification              // an if in the pipeline's notify
)

// CheckWords finds only what no variable's value could mend, such as = for ==.
func CheckWords(source string) error {
	_, err := scan(source)
	return err
}

// Parse reads a condition. From the loosest to the tightest, its operators are ?:, ||, &&, the comparisons, and !.
func Parse(source string, scope Scope) (*Condition, error) {
	if len(source) > longest {
		return nil, fmt.Errorf("it is longer than %d KiB; decide in a script that uploads the step", longest>>10)
	}
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens, scope: scope}
	root := p.choice()
	if p.peek().kind != end {
		p.fail("expected an operator such as == or &&, found %s", p.peek())
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Condition{root}, nil
}

type parser struct {
	tokens []token
	err    error
	scope  Scope
}

// fail keeps the first error, and skips to the end.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err, p.tokens = fmt.Errorf(format, args...), []token{{}}
	}
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) take() token {
	next := p.peek()
	if next.kind != end {
		p.tokens = p.tokens[1:]
	}
	return next
}

// accept takes the next token if it is written so.
func (p *parser) accept(written string) bool {
	isNext := p.peek().text == written
	if isNext {
		p.take()
	}
	return isNext
}

func (p *parser) expect(written string) {
	isThere := p.accept(written)
	if !isThere {
		p.fail("expected %q, found %s", written, p.peek())
	}
}

func (p *parser) choice() expression {
	test := p.either()
	if p.peek().text != "?" {
		return test
	}
	p.take()
	then := p.choice()
	p.expect(":")
	otherwise := p.choice()
	return func(env map[string]string) value {
		if test(env).isTrue() {
			return then(env)
		}
		return otherwise(env)
	}
}

func (p *parser) either() expression {
	terms := []expression{p.both()}
	for p.accept("||") {
		terms = append(terms, p.both())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return func(env map[string]string) value {
		return truth(slices.ContainsFunc(terms, func(term expression) bool { return term(env).isTrue() }))
	}
}

func (p *parser) both() expression {
	terms := []expression{p.comparison()}
	for p.accept("&&") {
		terms = append(terms, p.comparison())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return func(env map[string]string) value {
		return truth(!slices.ContainsFunc(terms, func(term expression) bool { return !term(env).isTrue() }))
	}
}

var comparisons = map[string]func(left, right value) bool{
	"==":       value.equals,
	"!=":       func(left, right value) bool { return !left.equals(right) },
	"=~":       value.matches,
	"!~":       func(left, right value) bool { return !left.matches(right) },
	"includes": value.includes,
}

func (p *parser) comparison() expression {
	left := p.operand()
	operator := p.peek().text
	compare := comparisons[operator]
	if compare == nil {
		return left
	}
	p.take()
	var right expression
	switch wantsPattern := strings.HasSuffix(operator, "~"); {
	case p.peek().kind == slashed && (wantsPattern || operator == "includes"):
		right = p.pattern()
	case wantsPattern:
		p.fail("expected a regular expression such as /^v1/ after %s, found %s", operator, p.peek())
	default:
		right = p.operand()
	}
	return func(env map[string]string) value { return truth(compare(left(env), right(env))) }
}

func (p *parser) operand() expression {
	switch next := p.take(); {
	case next.text == "!":
		negated := p.operand()
		return func(env map[string]string) value { return truth(!negated(env).isTrue()) }
	case next.text == "(":
		inner := p.choice()
		p.expect(")")
		return inner
	case next.text == "[":
		return p.list()
	case next.kind == number:
		return constant(value{kind: integer, text: next.text})
	case next.kind == quoted:
		return constant(value{kind: text, text: unquote(next.text)})
	case next.kind == word:
		return p.name(next.text)
	case next.kind == slashed:
		p.fail("a regular expression goes on the right of =~ or !~, and %s is not there", next)
	default:
		p.fail("expected a value, found %s", next)
	}
	return nil
}

func (p *parser) list() expression {
	items := value{kind: list}
	for p.peek().kind == quoted {
		items.items = append(items.items, unquote(p.take().text))
		if p.peek().text != "]" {
			p.expect(",")
		}
	}
	p.expect("]")
	return constant(items)
}

var literals = map[string]value{"true": truth(true), "false": truth(false), "null": {}}

func (p *parser) name(name string) expression {
	if literal, isLiteral := literals[name]; isLiteral {
		return constant(literal)
	}
	if call := functions[name]; call != nil {
		p.expect("(")
		argument := p.choice()
		p.expect(")")
		return func(env map[string]string) value { return call(env, argument(env).text) }
	}
	switch minScope, isForNotification := notificationVariables[name]; {
	case variables[name] != nil:
	case isForNotification && p.scope >= minScope:
		return constant(value{}) // notifications are validated, never evaluated
	case isForNotification && minScope == BuildNotification:
		p.fail("a step's condition has no variable %s; use it in the pipeline's top-level notify", name)
	case isForNotification:
		p.fail("a step's condition has no variable %s; use it in the step's notify", name)
	case !strings.Contains(name, "."):
		p.fail(`%.60s is no variable; write "%.60[1]s" for the text, or build.env("%.60[1]s") for a variable of the env`, name)
	default:
		p.fail("a condition has no variable %.60s; the nearest is %s", name, decode.Nearest(name, listVariables(p.scope)))
	}
	return variables[name]
}

func (p *parser) pattern() expression {
	literal := p.take().text
	source, err := parsePattern(literal)
	if err != nil {
		p.fail("the regular expression %.60s %v", literal, err)
	}
	return constant(value{kind: pattern, text: source})
}
