package cli

import (
	"context"
	"strings"

	"chela/internal/app/setup"
	"chela/internal/model/catalog"
	"chela/internal/model/login"
)

// offerSignIn lets the user sign in to a provider that allows it, and reports whether that takes the place of a key.
func (o *onboarding) offerSignIn(ctx context.Context, p setup.Provider) (signedIn bool, err error) {
	options := []option{{"login", "Sign in with " + p.Name, "makes a key in your account"}, {"key", "Use an API key", ""}}
	if p.ID == login.OpenAI {
		options[0].label, options[0].note = "Continue with ChatGPT", "uses your Plus or Pro plan"
	}
	if p.KeySource != "" {
		options = append([]option{{"keep", "Keep " + p.KeySource, ""}}, options...)
	}
	for {
		answer, err := o.choose(ctx, "How should chela reach "+p.Name+"?", options, false)
		if err != nil || answer != "login" {
			return answer == "keep", err
		}
		o.say("")
		done, err := login.In(ctx, o.cfg, p.ID, "", terminalUser{sys: o.sys})
		if ctx.Err() != nil {
			return false, ctx.Err()
		} else if err != nil {
			o.say("That did not work: %v.", err)
			continue
		}
		o.say("Signed in to %s. That is saved now; `chela logout %s` ends it.", signInName(done), p.ID)
		for _, note := range done.Notes {
			o.say("%s", note)
		}
		return true, nil
	}
}

func (o *onboarding) askRegion(ctx context.Context, p setup.Provider, choice *setup.Choice) error {
	for o.say(""); ; o.say("That is no AWS region. Write it like eu-central-1.") {
		answer, err := o.askText(ctx, "AWS region", p.Region)
		if choice.Region = strings.ToLower(answer); err != nil || catalog.IsRegion(choice.Region) {
			return err
		}
	}
}

// askDeployedModel asks which model a deployment runs, if its name does not tell, since the price depends on that.
func (o *onboarding) askDeployedModel(ctx context.Context, p setup.Provider, choice *setup.Choice) (err error) {
	if p.Deployments && !setup.KnowsInput(ctx, o.cfg, *choice) {
		choice.DeployedModel, err = o.askText(ctx, "Which model does it run, such as gpt-5.5? (Enter skips this)", "")
	}
	return err
}
