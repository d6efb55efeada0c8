package catalog

import (
	"context"

	"chela/internal/config"
	"chela/internal/core/llm"
)

// View is what people are shown of a model. It holds no secret, and so none of the headers.
type View struct {
	Ref           string      `json:"ref"`
	Name          string      `json:"name,omitempty"`
	Alias         string      `json:"alias,omitempty"`
	Default       bool        `json:"default"`
	Usable        bool        `json:"usable"`
	Problem       string      `json:"problem,omitempty"`
	API           string      `json:"api,omitempty"`
	BaseURL       string      `json:"baseUrl,omitempty"`
	ContextWindow int         `json:"contextWindow,omitempty"`
	WindowSource  string      `json:"windowSource,omitempty"`
	MaxTokens     int         `json:"maxTokens,omitempty"`
	Reasoning     bool        `json:"reasoning"`
	Images        bool        `json:"images"`
	Price         llm.Price   `json:"price,omitzero"`
	Plan          bool        `json:"plan,omitempty"` // a ChatGPT plan pays
	FirstToken    float64     `json:"firstTokenTimeoutSeconds"`
	Idle          float64     `json:"idleTimeoutSeconds"`
	Keys          []KeyStatus `json:"keys"`
}

// Query asks for a Report.
type Query struct {
	AgentID string `json:"agentId,omitempty"`
	List    bool   `json:"list,omitempty"`
	All     bool   `json:"all,omitempty"` // the list has the providers that are not set up too
}

// Report is an agent's model with its fallbacks or, if that was asked for, with the list of models.
type Report struct {
	Agent     string `json:"agent"`
	Model     View   `json:"model"`
	Fallbacks []View `json:"fallbacks"`
	Models    []View `json:"models,omitempty"`
}

// Report answers a query about an agent, whose id the caller has looked up.
func (c *Catalog) Report(ctx context.Context, agent config.Agent, q Query) (Report, error) {
	r := Report{Agent: agent.ID, Model: c.view(c.Inspect(ctx, agent, "")), Fallbacks: []View{}}
	r.Model.Default = true
	if q.List {
		for _, e := range c.List(ctx, agent, q.All) {
			r.Models = append(r.Models, c.view(e))
		}
		return r, ctx.Err()
	}
	for _, ref := range agent.Model.Fallbacks {
		r.Fallbacks = append(r.Fallbacks, c.view(c.Inspect(ctx, agent, ref)))
	}
	return r, ctx.Err()
}

func (c *Catalog) view(e Entry) View {
	m := e.Model
	return View{
		Ref: e.Ref, Name: m.Name, Alias: e.Alias, Default: e.Default, Usable: e.Usable, Problem: c.secrets.Mask(e.Problem),
		API: m.API, BaseURL: c.secrets.Mask(Address(m.BaseURL)),
		ContextWindow: m.ContextWindow, WindowSource: m.WindowSource, MaxTokens: m.MaxTokens,
		Reasoning: m.Reasoning, Images: m.Images, Price: m.Price, Plan: m.Plan,
		FirstToken: m.FirstTokenTimeout.Seconds(), Idle: m.IdleTimeout.Seconds(),
		Keys: append([]KeyStatus{}, e.Keys...),
	}
}
