package failover

import (
	"errors"
	"fmt"
	"strings"

	"chela/internal/core/llm"
)

// ExhaustedError is returned when no model answered. It lists the cause of each failure.
type ExhaustedError struct {
	failures []failure
	unusable []error
}

type failure struct {
	candidate
	err error
}

func (e *ExhaustedError) add(c candidate, err error) {
	e.failures = append(e.failures, failure{c, err})
}

func (e *ExhaustedError) Error() string {
	var lines []string
	for _, t := range e.failures {
		name := t.model.Ref()
		if t.hasOtherKeys {
			name = t.modelScope()
		}
		lines = append(lines, fmt.Sprintf("%s: %v%s", name, t.err, t.advice()))
	}
	for _, err := range e.unusable {
		lines = append(lines, err.Error())
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return "every model failed:\n- " + strings.Join(lines, "\n- ")
}

// Unwrap returns the causes in the order that they happened.
func (e *ExhaustedError) Unwrap() []error {
	errs := make([]error, len(e.failures))
	for i, t := range e.failures {
		errs[i] = t.err
	}
	return errs
}

func (t failure) advice() string {
	cause, _ := errors.AsType[*llm.Error](t.err)
	switch {
	case cause.Kind == llm.Auth && cause.RejectedPart != llm.NeedsWorkspace && cause.RejectedPart != llm.SignIn:
		return " (`chela models status` shows where the key comes from)"
	case cause.Kind == llm.Overflow:
		return " (send less, start afresh with /new, or choose a model with a larger window)"
	case cause.RejectedPart == llm.NoSuchModel:
		return " (`chela models list` shows the models that chela knows)"
	default:
		return ""
	}
}
