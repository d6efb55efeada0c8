package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/admin/service"
	"chela/internal/api/protocol"
	"chela/internal/base/version"
)

// serviceReport is what each of the service's commands prints.
type serviceReport struct {
	OK      bool              `json:"ok"`
	Done    []string          `json:"done,omitempty"`
	Service service.Status    `json:"service"`
	Gateway *protocol.Gateway `json:"gateway"` // It is nil if no gateway answers.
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
	text := fieldList{column: 10}
	for _, sentence := range r.Done {
		fmt.Fprintln(&text, sentence)
	}
	if r.Gateway != nil {
		printGateway(&text, *r.Gateway)
	} else if r.Problem == "" {
		text.add("Gateway", "not running")
	}
	switch s := r.Service; {
	case !s.Installed:
		text.add("Service", "not installed")
	case s.State == service.Failed || s.State == service.Retrying:
		text.add("Service", fmt.Sprintf("%s after exit status %d (%s, %s); `chela gateway start` shows why", s.State, s.ExitStatus, s.Manager, s.Name))
	default:
		text.add("Service", fmt.Sprintf("%s (%s, %s)", s.State, s.Manager, s.Name))
	}
	text.add("Problem", r.Problem)
	text.add("Problem", r.Service.Problem)
	if r.Gateway != nil && r.Gateway.Version != version.Number {
		text.add("Note", "this chela is version "+version.Number+", and the gateway is not")
	}
	if r.Service.State == service.Running {
		text.add("Note", r.Service.Hint)
	}
	return strings.TrimSpace(text.String())
}
