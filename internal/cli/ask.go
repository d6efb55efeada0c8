package cli

import (
	"context"
	"errors"
	"fmt"

	"chela/internal/app"
	"chela/internal/gateway/client"
	"chela/internal/texts"
)

// ask calls a method of the App, here or, by its name in the gateway's table, there.
func ask[Q, A any](ctx context.Context, service app.Service, name string, method func(*app.App, context.Context, Q) (A, error), query Q) (answer A, err error) {
	if gateway, ok := service.(*client.Client); ok {
		err = gateway.Call(ctx, name, query, &answer)
		return answer, err
	}
	return method(service.(*app.App), ctx, query)
}

// using runs do with the service that to names, and closes that afterwards.
func (sys *System) using(ctx context.Context, to target, do func(app.Service) error) error {
	service, err := sys.connect(ctx, to)
	if err != nil {
		return err
	}
	return errors.Join(do(service), service.Close())
}

// show prints a report as JSON, or in its own words.
func (sys *System) show(report fmt.Stringer, asJSON bool) error {
	if asJSON {
		return printJSON(sys.Stdout, report)
	}
	_, err := fmt.Fprintln(sys.Stdout, texts.Printable(report.String()))
	return err
}
