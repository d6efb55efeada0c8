package cli

import (
	"context"

	"github.com/spf13/pflag"

	"chela/internal/app"
	"chela/internal/config"
)

// target is where the flags say that a command's work is to be done.
type target struct {
	local      bool
	url, token string
}

func (t *target) register(flags *pflag.FlagSet) {
	flags.BoolVar(&t.local, "local", false, "work in this process, even if a gateway is running")
	flags.StringVar(&t.url, "url", "", "use the gateway at this ws:// or wss:// address")
	flags.StringVar(&t.token, "token", "", "the gateway's token")
}

// dial connects to the gateway. It returns nil and no error if none is running or configured.
func (sys *System) dial(context.Context, *config.Config, target) (app.Service, error) {
	return nil, nil
}
