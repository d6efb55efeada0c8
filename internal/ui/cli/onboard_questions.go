package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/app/setup"
)

// maxMenuItems keeps the menu of a server with hundreds of models to one screen.
const maxMenuItems = 15

// errStartOver leads back to the list of providers.
var errStartOver = errors.New("start over")

// interview asks for everything that the flags have left open.
func (o *onboarding) interview(ctx context.Context) error {
	keep := o.skipModel
	if ref, err := setup.Current(ctx, o.cfg); err == nil && o.hasChosenModel() && o.choice == (setup.Choice{}) && !keep {
		if keep, err = o.confirm(ctx, "The model is "+ref+". Keep it?", true); err != nil {
			return err
		}
		o.done.Model = ref
	}
	steps := []func(context.Context) error{o.askModel, o.askTimezone, o.askSandbox, o.askSearch, o.askChannel, o.askService, o.askMemory}
	if keep {
		steps = steps[1:]
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	o.say("")
	return nil
}

func (o *onboarding) askModel(ctx context.Context) error {
	for choice := o.namedChoice(); ; choice = (setup.Choice{}) {
		provider, err := o.askProvider(ctx, &choice)
		if err == nil {
			err = o.askUntilItWorks(ctx, provider, &choice)
		}
		if err == nil {
			err = o.askImages(ctx, &choice)
		}
		if !errors.Is(err, errStartOver) {
			o.plan.Model = &choice
			return err
		}
	}
}

// askProvider asks for the provider if the choice names none. It returns the zero Provider for a custom server.
func (o *onboarding) askProvider(ctx context.Context, choice *setup.Choice) (provider setup.Provider, err error) {
	if choice.Provider == "" && choice.BaseURL == "" {
		if choice.Provider, err = o.pickProvider(ctx); err != nil {
			return provider, err
		}
	}
	if choice.Provider == setup.Another {
		choice.Provider = setup.Custom
	} else if choice.BaseURL == "" {
		provider, _ = setup.FindProvider(o.cfg, choice.Provider)
	}
	return provider, nil
}

// pickProvider shows the well-known providers first, and the rest on request.
func (o *onboarding) pickProvider(ctx context.Context) (string, error) {
	const more = "more providers" // No provider's id contains a space.
	var first, rest []option
	for _, p := range setup.Providers(ctx, o.cfg) {
		next := option{id: p.ID, label: p.Name}
		switch {
		case p.Running:
			next.note = "running at " + p.BaseURL
		case p.SignedIn && p.KeySource != "":
			next.note = "signed in"
		case p.KeySource != "" && p.Region != "":
			next.note = "can use " + p.KeySource
		case p.KeySource != "":
			next.note = "key found in " + p.KeySource
		case p.ID == setup.Another:
			next.note = "OpenAI- or Anthropic-compatible"
		case !p.NeedsKey:
			next.note = p.BaseURL
		}
		if p.More {
			rest = append(rest, next)
		} else {
			first = append(first, next)
		}
	}
	first = append(first, option{more, "More providers", fmt.Sprintf("%d more, such as MiniMax, NVIDIA and Qwen", len(rest))})
	id, err := o.choose(ctx, "Where should the model come from?", first, true)
	if id != more {
		return id, err
	}
	slices.SortFunc(rest, func(a, b option) int { return strings.Compare(strings.ToLower(a.label), strings.ToLower(b.label)) })
	return o.choose(ctx, "Which one?", rest, true)
}

// askUntilItWorks asks for each missing part of the choice and tests it. After a failure, it asks again for the part that
// caused it.
func (o *onboarding) askUntilItWorks(ctx context.Context, p setup.Provider, choice *setup.Choice) error {
	var next []setup.Field
	if (choice.Provider == setup.Custom || p.ID != "") && p.BaseURL+choice.BaseURL == "" {
		next = append(next, setup.FieldBaseURL)
	}
	if p.Region != "" && choice.Region+choice.BaseURL == "" {
		next = append(next, setup.FieldRegion)
	}
	signedIn := false
	if p.CanSignIn && choice.Key == "" {
		var err error
		if signedIn, err = o.offerSignIn(ctx, p); err != nil {
			return err
		}
	}
	if choice.Key == "" && !signedIn && (p.NeedsKey || p.ID == "" && (choice.BaseURL != "" || next != nil)) {
		next = append(next, setup.FieldKey)
	}
	for {
		err := o.askParts(ctx, p, choice, next)
		if err == nil && !o.noCheck {
			o.say("Trying %s...", choice.Model)
			if err = o.check(ctx, choice); err == nil {
				o.say("It answers.")
			}
		}
		failure, failed := errors.AsType[*setup.Failure](err)
		if !failed {
			return err
		}
		o.say("\nThat did not work: %s.", failure.Problem)
		if advice := failure.Advice; advice != "" {
			o.say("%s%s", strings.ToUpper(advice[:1]), advice[1:])
		}
		if next = []setup.Field{failure.Field}; failure.Field == setup.FieldKey {
			p.KeySource, p.NeedsKey = "", true
			continue
		} else if failure.Field == setup.FieldWorkspaceID || failure.Field == setup.FieldRegion {
			continue
		}
		if done, err := o.askAfterFailure(ctx, *choice, failure); done || err != nil {
			return err
		}
	}
}

func (o *onboarding) askAfterFailure(ctx context.Context, choice setup.Choice, failure *setup.Failure) (done bool, err error) {
	again := map[setup.Field]string{setup.FieldBaseURL: "Enter the address again", setup.FieldModel: "Choose another model"}[failure.Field]
	options := []option{{id: "again", label: cmp.Or(again, "Try again")}, {id: "back", label: "Choose another provider"}}
	if failure.Field == setup.FieldProvider {
		return false, errStartOver
	} else if choice.Model != "" && setup.Validate(o.cfg, choice) == nil {
		options = append(options, option{id: "save", label: "Save it all the same"})
	}
	answer, err := o.choose(ctx, "What now?", options, false)
	if answer == "back" {
		err = errStartOver
	}
	return answer == "save", err
}

func (o *onboarding) askParts(ctx context.Context, p setup.Provider, choice *setup.Choice, fields []setup.Field) (err error) {
	asks := func(field setup.Field) bool { return err == nil && slices.Contains(fields, field) }
	if asks(setup.FieldBaseURL) {
		err = o.askAddress(ctx, p, choice)
	}
	if asks(setup.FieldAPI) || asks(setup.FieldBaseURL) && p.BaseURL == "" && !p.NeedsKey {
		var options []option
		for _, api := range setup.APIs() {
			options = append(options, option{id: api, label: api})
		}
		options[0].note = "most servers"
		choice.API, err = o.choose(ctx, "Which API does it speak?", options, false)
	}
	if asks(setup.FieldRegion) {
		err = o.askRegion(ctx, p, choice)
	}
	if asks(setup.FieldKey) {
		err = o.askKey(ctx, p, choice)
	}
	if asks(setup.FieldWorkspaceID) {
		if choice.WorkspaceID, err = o.askText(ctx, "\nWorkspace id (Enter goes back)", ""); err == nil && choice.WorkspaceID == "" {
			return errStartOver
		}
	}
	if asks(setup.FieldModel) || err == nil && choice.Model == "" {
		if err = o.askWhichModel(ctx, p, choice); err == nil {
			err = o.askDeployedModel(ctx, p, choice)
		}
	}
	return err
}

func (o *onboarding) askAddress(ctx context.Context, p setup.Provider, choice *setup.Choice) error {
	example := "https://host/v1"
	if p.Deployments {
		example = "https://NAME.openai.azure.com"
	}
	address, err := o.askText(ctx, "\nIts address, such as "+example, cmp.Or(choice.BaseURL, p.BaseURL))
	if err == nil && address == "" {
		return errStartOver
	}
	if choice.BaseURL = address; address == p.BaseURL {
		choice.BaseURL = ""
	}
	return err
}

func (o *onboarding) askKey(ctx context.Context, p setup.Provider, choice *setup.Choice) (err error) {
	question := "API key (Enter if it needs none)"
	switch o.say(""); {
	case p.KeySource != "" && p.Region != "":
		question = "API key (Enter uses " + p.KeySource + ")"
	case p.KeySource != "" && !p.SignedIn:
		question = "API key (Enter keeps the one in " + p.KeySource + ")"
	case p.NeedsKey:
		question = "API key (Enter goes back)"
		if p.KeyPage != "" && choice.Key == "" {
			o.say("%s makes keys at %s", p.Name, p.KeyPage)
		}
	}
	if choice.Key, err = o.askSecret(ctx, question); err == nil && choice.Key == "" && p.NeedsKey && (p.KeySource == "" || p.SignedIn) {
		return errStartOver
	} else if err != nil {
		return err
	}
	return setup.Validate(o.cfg, *choice)
}

func (o *onboarding) askWhichModel(ctx context.Context, p setup.Provider, choice *setup.Choice) error {
	retry := choice.Model != ""
	models, err := setup.Models(ctx, o.cfg, *choice)
	if failure, ok := errors.AsType[*setup.Failure](err); ok && failure.Field == setup.FieldModel {
		question := "\nThe server lists no models. The model's name"
		if p.Deployments {
			question = "\nThe name of your deployment"
		}
		if choice.Model, err = o.askText(ctx, question, ""); err == nil && choice.Model == "" {
			return failure
		}
		return err
	} else if err != nil {
		return err
	}
	if len(models) == 1 && !retry {
		choice.Model = models[0].ID
		return nil
	}
	title := "Which model?"
	if len(models) > maxMenuItems {
		title, models = fmt.Sprintf("Which model? These are the first of %d.", len(models)), models[:maxMenuItems]
	}
	options := make([]option, len(models))
	for i, m := range models {
		if options[i] = (option{id: m.ID, label: m.ID}); m.Output > 0 {
			options[i].note = fmt.Sprintf("$%g in, $%g out per million tokens", m.Input, m.Output)
		}
	}
	choice.Model, err = o.choose(ctx, title, options, true)
	return err
}

// askImages asks whether the model accepts images, unless a flag, the catalogue or the server already says so.
func (o *onboarding) askImages(ctx context.Context, choice *setup.Choice) error {
	if choice.Images != nil || setup.KnowsInput(ctx, o.cfg, *choice) {
		return ctx.Err()
	}
	sees, err := o.confirm(ctx, "\nCan "+choice.Model+" see pictures?", false)
	choice.Images = &sees
	return err
}

func (o *onboarding) askTimezone(ctx context.Context) error {
	if o.plan.Timezone != "" || o.cfg.Agents.Defaults.UserTimezone != "" {
		return nil
	}
	question, machine := "Your time zone, for reminders and schedules", setup.MachineTimezone(o.cfg.Env)
	if machine == "" {
		question += " (such as Europe/Paris; Enter for this machine's)"
	}
	for o.say(""); ; {
		answer, err := o.askText(ctx, question, machine)
		if err != nil {
			return err
		}
		if o.plan.Timezone, err = setup.ParseTimezone(answer); err == nil {
			return nil
		}
		o.say("%s.", err)
	}
}

func (o *onboarding) askSandbox(ctx context.Context) (err error) {
	box, answer := setup.ProbeSandbox(o.cfg, ""), o.unconfined
	if box.Undecided && answer == "" {
		o.say("\nCommands cannot be confined: %s.", box.Problem)
		answer, err = o.choose(ctx, "What should happen when the agent wants to run one?", []option{
			{string(setup.Ask), "Ask me each time", ""},
			{string(setup.Off), "Run it unasked", "it can do all that you can"},
		}, false)
	}
	if box.Asks {
		o.plan.Unconfined = setup.Unconfined(answer)
	}
	return err
}

func (o *onboarding) askService(ctx context.Context) error {
	s, err := o.sys.newSupervisor()
	if o.installService || o.skipService || err != nil || s.service.Status(ctx).Installed || s.service.Available(ctx) != nil {
		return ctx.Err()
	}
	o.say("\nChat apps and schedules work only while the gateway runs.")
	o.installService, err = o.confirm(ctx, "Run it in the background, now and at each log-in?", o.plan.Bot != nil || len(o.cfg.ChannelAccounts()) > 0)
	return err
}
