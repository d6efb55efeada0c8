package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/app/setup"
	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/model/catalog"
	"chela/internal/model/login"
)

func loginCommand(sys *System) *cobra.Command {
	user, account := terminalUser{sys: sys}, ""
	cmd := &cobra.Command{
		Use:   "login openai|openrouter",
		Short: "Sign in with ChatGPT or OpenRouter, in place of an API key",
		Long: "Sign in with ChatGPT or OpenRouter, in place of an API key.\n\n" +
			"openai uses a ChatGPT Plus or Pro plan, and openrouter makes a key in your account. Over SSH, open the\n" +
			"address on your own machine, and paste the address at which the browser ends.",
		Args:      oneProvider,
		ValidArgs: []string{login.OpenAI, login.OpenRouter},
	}
	cmd.Flags().BoolVar(&user.noOpen, "no-open", false, "print the address, and start no browser")
	cmd.Flags().StringVar(&account, "account", "", "the `address` of a ChatGPT account that was used before, or new")
	return withResult(sys, cmd, func(ctx context.Context, args []string) (result, error) {
		cfg, provider, err := sys.loadForLogin(args[0])
		if err != nil {
			return result{}, err
		} else if account != "" && provider != login.OpenAI {
			return result{}, usageError("--account is only for openai")
		}
		done, err := login.In(ctx, cfg, provider, account, user)
		if err != nil {
			return result{}, err
		}
		done.Notes = append(done.Notes, modelAdvice(ctx, cfg, done))
		return result{done, strings.Join(append([]string{"Signed in to " + signInName(done) + "."}, done.Notes...), "\n")}, nil
	})
}

func logoutCommand(sys *System) *cobra.Command {
	cmd := &cobra.Command{
		Use: "logout openai|openrouter", Short: "End a sign-in that `chela login` made",
		Args: oneProvider, ValidArgs: []string{login.OpenAI, login.OpenRouter},
	}
	return withResult(sys, cmd, func(ctx context.Context, args []string) (result, error) {
		cfg, provider, err := sys.loadForLogin(args[0])
		if err != nil {
			return result{}, err
		}
		done, wasIn, err := login.Out(ctx, cfg, provider)
		headline := "You are not signed in to " + signInName(done) + "."
		if wasIn {
			headline = "Signed out of " + signInName(done) + "."
		}
		if p, _ := setup.FindProvider(cfg, provider); p.KeySource != "" {
			done.Notes = append(done.Notes, fmt.Sprintf("Requests to %s are charged to the key in %s.", p.Name, p.KeySource))
		}
		return result{struct {
			login.Result
			SignedOut bool `json:"signedOut"`
		}{done, wasIn}, strings.Join(append([]string{headline}, done.Notes...), "\n")}, err
	})
}

func oneProvider(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one provider: %s or %s", login.OpenAI, login.OpenRouter)
	}
	return nil
}

func (sys *System) loadForLogin(name string) (cfg *config.Config, provider string, err error) {
	if provider, err = login.Find(name); err != nil {
		return nil, "", usageError("%w", err)
	}
	cfg, err = sys.loadConfig()
	return cfg, provider, err
}

func signInName(done login.Result) string {
	switch {
	case done.Provider == login.OpenRouter:
		return "OpenRouter"
	case done.Account == "":
		return "ChatGPT"
	}
	return "ChatGPT as " + done.Account
}

// modelAdvice says whether the agent's model uses a new sign-in, and if not, how to change that.
func modelAdvice(ctx context.Context, cfg *config.Config, done login.Result) string {
	models, agent := catalog.New(cfg, &secret.Set{}), cfg.DefaultAgent()
	p, _ := models.Provider(agent, done.Provider)
	entry := models.Inspect(ctx, agent, "")
	switch {
	case !p.SignedIn:
		return fmt.Sprintf("The sign-in is not used while the provider %s is left out of the config, or has another address.", done.Provider)
	case entry.Model.Provider != p.ID:
		return fmt.Sprintf("The agent's model is from another provider. To change that, run `chela onboard --provider %s`.", p.ID)
	case done.Models != nil && !slices.Contains(done.Models, entry.Model.ID):
		return fmt.Sprintf("The plan does not list %s. To use one that it does, run `chela onboard --model %s/%s`.", entry.Ref, p.ID, done.Models[0])
	}
	return "The model is " + entry.Ref + ". `chela` starts a chat."
}
