package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/admin/service"
	"chela/internal/api/protocol"
	"chela/internal/base/texts"
	"chela/internal/base/version"
)

// serviceReport is what each of the service's commands prints.
type serviceReport struct {
	OK      bool              `json:"ok"`
	Done    []string          `json:"done,omitempty"`
	Service service.Status    `json:"service"`
	Gateway *protocol.Gateway `json:"gateway"` // nil if none answers
	Problem string            `json:"problem,omitempty"`
}

func (s *supervisor) report(ctx context.Context) serviceReport {
	r := serviceReport{Done: s.done, Service: s.service.Status(ctx)}
	var err error
	if r.Gateway, err = s.describe(ctx); err != nil && !errors.Is(err, errNoGateway) {
		r.Problem = "the gateway does not answer: " + err.Error()
	}
	r.OK = r.Problem == "" && r.Service.Problem == ""
	return r
}

func (r serviceReport) String() string {
	var text strings.Builder
	line := func(label, words string) {
		if words != "" {
			fmt.Fprintf(&text, "%-10s%s\n", label, words)
		}
	}
	for _, sentence := range r.Done {
		fmt.Fprintln(&text, sentence)
	}
	if r.Gateway != nil {
		printGateway(&text, *r.Gateway)
	} else if r.Problem == "" {
		line("Gateway:", "not running")
	}
	switch s := r.Service; {
	case !s.Installed:
		line("Service:", "not installed")
	case s.State == service.Failed || s.State == service.Retrying:
		line("Service:", fmt.Sprintf("%s after exit status %d (%s, %s); `chela gateway start` shows why", s.State, s.ExitStatus, s.Manager, s.Name))
	default:
		line("Service:", fmt.Sprintf("%s (%s, %s)", s.State, s.Manager, s.Name))
	}
	line("Problem:", r.Problem)
	line("Problem:", r.Service.Problem)
	if r.Gateway != nil && r.Gateway.Version != version.Number {
		line("Note:", "this chela is version "+version.Number+", and the gateway is not")
	}
	if r.Service.State == service.Running {
		line("Note:", r.Service.Hint)
	}
	return texts.Printable(strings.TrimSpace(text.String()))
}
