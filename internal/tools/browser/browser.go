// Package browser has the browser tool, which drives the user's Chrome or Chromium under the guard.
package browser

import (
	"cmp"
	"context"
	_ "embed" // the prose
	"encoding/json"
	"fmt"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

var (
	//go:embed browser.md
	description string
	//go:embed brief.md
	brief string
	//go:embed untrusted.md
	warning string
)

const (
	stringType, boolType, countType = `{"type":"string"}`, `{"type":"boolean"}`, `{"type":"integer","minimum":0}`
	listType                        = `{"type":"array","items":{"type":"string"}}`

	briefSchema = `{"type":"object","properties":{"action":{"type":"string"},"request":{"type":"object","additionalProperties":true}},"required":["action"]}`

	schema = `{"type":"object","properties":{"action":{"type":"string","enum":["help","open","navigate","snapshot","text","act","upload","download",` +
		`"waitfordownload","dialog","screenshot","pdf","console","errors","tabs","focus","close","status","start","stop"]},` +
		`"kind":{"type":"string","enum":["click","type","fill","select","press","hover","scrollIntoView","drag","clickCoords","resize","wait",` +
		`"evaluate","close"]},"request":{"type":"object","additionalProperties":true,"description":"Any of these but action may go here"},` +
		`"url":` + stringType + `,"targetUrl":` + stringType + `,"targetId":` + stringType + `,"ref":` + stringType + `,"selector":` + stringType +
		`,"text":` + stringType + `,"submit":` + boolType + `,"slowly":` + boolType + `,"key":` + stringType + `,"values":` + listType +
		`,"fields":{"type":"array","items":{"type":"object","additionalProperties":true}},"doubleClick":` + boolType +
		`,"button":{"type":"string","enum":["left","right","middle"]},"modifiers":` + listType + `,"startRef":` + stringType + `,"endRef":` + stringType +
		`,"x":{"type":"number"},"y":{"type":"number"},"width":` + countType + `,"height":` + countType + `,"textGone":` + stringType +
		`,"timeMs":` + countType + `,"loadState":` + stringType + `,"fn":` + stringType + `,"paths":` + listType + `,"inputRef":` + stringType +
		`,"path":` + stringType + `,"accept":` + boolType + `,"promptText":` + stringType + `,"fullPage":` + boolType +
		`,"type":{"type":"string","enum":["png","jpeg"]},"element":` + stringType + `,"offset":` + countType + `,"maxChars":` + countType + `,"query":` + stringType +
		`,"interactive":` + boolType + `,"urls":` + boolType + `,"timeoutMs":` + countType + `},"required":["action"],"additionalProperties":true}`
)

var browserTool = toolkit.Declare("browser", description, schema, tool.Traits{
	Group: tool.GroupUI, Risk: tool.MediumRisk, Kind: tool.KindFetch, MainArgument: "action", Icon: "globe",
	Brief:    &llm.ToolSpec{Name: "browser", Description: strings.TrimSpace(brief), Schema: json.RawMessage(briefSchema)},
	Keywords: "chrome chromium click form fill login sign in screenshot javascript tab upload book order checkout 浏览器 点击 表单 填写 登录 截图",
})

// Declared lists the tools of this package.
var Declared = tool.Catalog{browserTool}

// arguments are those of every action. Their names are OpenClaw's.
type arguments struct {
	Action, Kind string
	Request      json.RawMessage
	TargetID     string
	TimeoutMs    int

	URL, TargetURL                   string
	Ref, Selector, InputRef, Element string

	Text, Key, Button, Fn       string
	Submit, Slowly, DoubleClick bool
	Values, Modifiers           []string
	Fields                      []field
	StartRef, EndRef            string
	X, Y                        float64
	Width, Height               int
	TextGone, LoadState         string
	TimeMs                      int

	Paths      []string
	Path       string
	Accept     *bool
	PromptText *string

	FullPage          bool
	Type, Query       string
	Offset, MaxChars  int
	Interactive, URLs bool
}

type field struct {
	Ref   string
	Value json.RawMessage // text, a number, or true or false
}

// Source offers the browser tool.
func (m *Manager) Source(ctx context.Context, run toolpool.Scope) (offer toolpool.Offer) {
	if run.RunID != "" {
		m.beginRun(ctx, run)
	}
	if run.Config.Browser.Enabled {
		offer.Tools = append(offer.Tools, toolkit.Bind(browserTool, func(ctx context.Context, args arguments, call tool.Call) (tool.Result, error) {
			if args.Action == "help" {
				return tool.Text(description + "Parameters: " + schema), nil
			}
			if action := args.Action; len(args.Request) > 0 {
				if err := json.Unmarshal(args.Request, &args); err != nil {
					return tool.Result{}, fmt.Errorf("request does not fit the schema: %w", err)
				}
				args.Action = action
			}
			args.URL, args.Selector = cmp.Or(args.URL, args.TargetURL), cmp.Or(args.Selector, args.Element)
			return m.call(ctx, run, args, call)
		}))
	}
	return offer
}
