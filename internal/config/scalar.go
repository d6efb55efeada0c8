package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/texts"
)

// decodeScalar reads a string, a number or a boolean. Any of them may be in quotes, since a variable can only be used
// inside quotes.
func (d decoder) decodeScalar(n *node, v reflect.Value, f field) {
	if f.is("protocol") {
		f.tag = reflect.StructTag(`enum:"` + strings.Join(d.cfg.Protocols, ",") + `"`)
	}
	switch {
	case len(n.unset) > 0 && (f.access || v.Kind() != reflect.String || f.tag.Get("enum") != "" || f.is("path")):
		d.errors.add(problemAt(n, UnsetVariable, "%v", d.notSet(n.unset[0])))
	case v.Kind() == reflect.String:
		d.decodeString(n, v, f)
	case v.Kind() == reflect.Bool:
		word := strings.ToLower(strings.TrimSpace(n.text))
		if word != "true" && word != "false" {
			d.fail(n, "must be true or false, not %s", displayValue(n))
		}
		v.SetBool(word == "true")
	default:
		d.decodeNumber(n, v, f)
	}
}

var errNotSet = errors.New("is not set")

func (l *loader) notSet(variable string) error {
	return fmt.Errorf("the variable %s %w; set it in the environment or in %s", variable, errNotSet, filepath.Join(l.cfg.Paths.State, ".env"))
}

// displayValue describes a value for a message. It uses the text as written, because a variable's value may be a
// secret.
func displayValue(n *node) string {
	const longerThanAnyWord = 24
	if !n.kind.isScalar() || len(n.value.Text) > longerThanAnyWord && !n.expanded {
		return n.kind.String()
	}
	if n.kind == kindString {
		return strconv.Quote(texts.Head(n.value.Text, 100))
	}
	return n.text
}

func (d decoder) decodeString(n *node, v reflect.Value, f field) {
	text := n.text
	switch {
	case !n.kind.isScalar():
		d.expect(n, kindString)
		return
	case len(n.unset) > 0:
		d.warnings.add(problemAt(n, UnsetVariable, "%v", d.notSet(n.unset[0])))
	case text == "":
		return
	case slices.Contains(f.list("lacks"), strings.ToLower(text)):
		d.fail(n, "%s is an OpenClaw setting that chela lacks; use one of %s", displayValue(n), strings.Join(f.list("enum"), ", "))
	case f.tag.Get("enum") != "":
		var ok bool
		if text, ok = f.choose("enum", text); !ok {
			d.fail(n, "cannot be %s; %s", displayValue(n), suggestChoice(text, f.list("enum")))
			return
		}
	case f.is("path"):
		text = d.filePath(n)
	case f.is("regexp"):
		if _, err := regexp.Compile(text); err != nil {
			d.fail(n, "is not a regular expression that chela can use (it has no look-around): %v", err)
		}
	case v.Type() == reflect.TypeFor[Duration]():
		if _, err := ParseDuration(text); err != nil {
			d.fail(n, "must be a length of time such as 45s, 20m, 1h30m or 7d, not %s", displayValue(n))
		}
	case v.Type() == reflect.TypeFor[Size]():
		if _, ok := parseSize(text); !ok {
			d.fail(n, "must be a size such as 500mb or 2gb, not %s", displayValue(n))
		}
	}
	v.SetString(text)
}

func (d decoder) filePath(n *node) string {
	// JSON5 drops a lone backslash without complaint, which would turn C:\work into C:work.
	if written := n.value.Source(n.file.text); strings.Contains(strings.NewReplacer(`\\`, "", `\u`, "", `\/`, "", `\'`, "", `\"`, "").Replace(written), `\`) {
		d.fail(n, `has a single backslash; write \\ or / between folders`)
	}
	path, err := d.cfg.Paths.resolve(n.text, filepath.Dir(d.cfg.Paths.Config))
	if err != nil {
		d.fail(n, "%v", err)
	}
	return path
}

func (d decoder) decodeNumber(n *node, v reflect.Value, f field) {
	text := strings.TrimSpace(n.text)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		d.fail(n, "must be a number, not %s", displayValue(n))
		return
	}
	if least, ok := f.bound("min"); ok && number < least {
		d.fail(n, "must be at least %.0f, not %s", least, displayValue(n))
		return
	}
	if most, ok := f.bound("max"); ok && number > most {
		d.fail(n, "must be at most %.0f, not %s", most, displayValue(n))
		return
	}
	if v.CanFloat() {
		v.SetFloat(number)
		return
	}
	whole, err := strconv.ParseInt(text, 10, 64)
	if err != nil && number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		whole, err = int64(number), nil
	}
	switch {
	case number != math.Trunc(number):
		d.fail(n, "must be a whole number, not %s", displayValue(n))
	case err == nil && v.CanInt() && !v.OverflowInt(whole):
		v.SetInt(whole)
	case err == nil && v.CanUint() && whole >= 0 && !v.OverflowUint(uint64(whole)):
		v.SetUint(uint64(whole))
	default:
		d.fail(n, "is out of range")
	}
}

// bound returns a number's min or max tag. A key whose name marks it as a length of time has a default max of a
// century, so that it cannot overflow a time.Duration.
func (f field) bound(tag string) (float64, bool) {
	if text := f.tag.Get(tag); text != "" || tag != "max" {
		limit, err := strconv.ParseFloat(text, 64)
		return limit, err == nil
	}
	const century = 100 * 365 * 24 * time.Hour
	switch name := strings.TrimSuffix(f.name, "ByChannel"); {
	case strings.HasSuffix(name, "Ms"):
		return float64(century.Milliseconds()), true
	case strings.HasSuffix(name, "Seconds"):
		return century.Seconds(), true
	case strings.HasSuffix(name, "Minutes"):
		return century.Minutes(), true
	}
	return 0, false
}
