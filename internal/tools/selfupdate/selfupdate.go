// Package selfupdate has the gateway tool, by which the agent looks at and changes its own set-up.
package selfupdate

import (
	"context"
	_ "embed" // the description
	"encoding/json"
	"fmt"
	"strings"

	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/tools/permission"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

//go:embed gateway.md
var description string

var gatewayTool = toolkit.Declare("gateway", description, schema, tool.Traits{
	Group: tool.GroupAutomation, Risk: tool.HighRisk, OwnerOnly: true,
	Keywords: "config configuration settings restart reboot yourself setup 网关 配置 设置 重启",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{gatewayTool}

const schema = `{"type":"object","properties":{"action":{"type":"string","enum":["status","config.get","config.patch","restart"]},` +
	`"path":{"type":"string"},"raw":{"type":"string"}},"required":["action"]}`

// Host is the part of the running program that the tool acts on.
type Host struct {
	Status func(context.Context) (any, error)
	// Restart begins a restart and returns at once. It is nil if this process is not a gateway.
	Restart func()
}

type arguments struct{ Action, Path, Raw string }

// Source offers the tool. The pool keeps it from guests and sub-agents.
func (h Host) Source(_ context.Context, run toolpool.Scope) toolpool.Offer {
	return toolpool.Offer{Tools: []tool.Tool{toolkit.Bind(gatewayTool,
		func(ctx context.Context, args arguments, call tool.Call) (tool.Result, error) {
			switch {
			case args.Action == "restart":
				return h.restart(ctx, run, call), nil
			case !run.Private:
				return tool.Errorf("Others may read this chat, so the set-up is not shown or changed here. Ask in a direct chat."), nil
			case args.Action == "config.patch":
				return h.patch(ctx, run, call, args.Raw)
			case args.Action == "config.get":
				return asJSON(config.Get(run.Config.ProcessEnv, run.Config.Registry, args.Path))
			}
			status, err := h.Status(ctx)
			return asJSON(map[string]any{"inGateway": h.Restart != nil, "config": run.Config.Paths.Config, "status": status}, err)
		})}}
}

func asJSON(value any, err error) (tool.Result, error) {
	if err != nil {
		return tool.Result{}, err
	}
	data, err := json.Marshal(value)
	return tool.Text(string(data)), err
}

// patch validates a change before asking for approval, so that the owner is never asked about a change that would be
// refused.
func (h Host) patch(ctx context.Context, run toolpool.Scope, call tool.Call, raw string) (tool.Result, error) {
	lines, warnings, err := config.Patch(run.Config.ProcessEnv, run.Config.Registry, raw, false)
	if err != nil {
		return tool.Errorf("Nothing was changed: %v", err), nil
	}
	for _, w := range warnings {
		lines = append(lines, "warning: "+w.Key+": "+w.Message)
	}
	changes := strings.Join(lines, "\n")
	if granted, instead := permission.Ask(ctx, call, run, approval.Request{Kind: "config", Summary: "change chela's config", Command: changes}); !granted {
		return instead, nil
	}
	if _, _, err := config.Patch(run.Config.ProcessEnv, run.Config.Registry, raw, true); err != nil {
		return tool.Result{}, err
	}
	when := "It holds from the next start of chela."
	if h.Restart != nil {
		when = "The gateway reloads it for later turns; a new address or port needs a restart."
	}
	return tool.Text(fmt.Sprintf("Saved. %s\n%s", when, changes)), nil
}

// restart returns before the gateway stops, and the gateway waits until that result is committed. The run therefore
// ends or is recovered without ever repeating the call.
func (h Host) restart(ctx context.Context, run toolpool.Scope, call tool.Call) tool.Result {
	if h.Restart == nil {
		return tool.Errorf("This turn is not running in a gateway, so there is nothing to restart. `chela gateway run` starts one.")
	}
	if !run.Config.Commands.Restart {
		return tool.Errorf("Not restarted, because commands.restart is false. The owner can run `chela gateway restart` in a terminal.")
	}
	if _, err := config.Load(run.Config.ProcessEnv, run.Config.Registry); err != nil {
		return tool.Errorf("Not restarted, because the config would not load: %v", err)
	}
	if granted, instead := permission.Ask(ctx, call, run, approval.Request{Kind: "restart", Summary: "restart the gateway"}); !granted {
		return instead
	}
	h.Restart()
	return tool.Text("The gateway is restarting. Do not ask again; finish your reply.")
}
