package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/app/builtin"
	"chela/internal/base/texts"
	"chela/internal/config"
)

func configCommand(sys *System) *cobra.Command {
	cmd := group("config", "Read, change and check the settings")
	c := &configCommands{sys: sys}
	cmd.PersistentFlags().BoolVar(&c.asJSON, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{
		Use:     "get [KEY]",
		Short:   "Show a setting, or all, with defaults filled in and secrets hidden",
		Example: "  chela config get agents.defaults.model.primary",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return c.get(strings.Join(args, "")) },
	}, &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Change one setting and leave the rest of the file as it is",
		Example: `  chela config set agents.defaults.model ollama/qwen3
  chela config set tools.deny exec,process
  chela config set models.providers.work.apiKey '${WORK_API_KEY}'`,
		Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			change, err := config.Set(sys.Env, builtin.Registry(), args[0], args[1])
			return c.report("Set %s in %s.\n", change, err)
		},
	}, &cobra.Command{
		Use:   "unset KEY",
		Short: "Remove a setting, so that its default applies",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			change, err := config.Unset(sys.Env, builtin.Registry(), args[0])
			return c.report("Removed %s from %s.\n", change, err)
		},
	}, &cobra.Command{
		Use:   "validate",
		Short: "Check the config for errors and typos",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return c.validate() },
	}, &cobra.Command{
		Use:   "schema",
		Short: "Print the settings as a JSON Schema",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return printJSON(sys.Stdout, config.Schema(builtin.Registry())) },
	})
	return cmd
}

type configCommands struct {
	sys    *System
	asJSON bool
}

func (c *configCommands) get(key string) error {
	value, err := config.Get(c.sys.Env, builtin.Registry(), key)
	if err != nil {
		return usageError("%w", err)
	}
	if text, ok := value.(string); ok && !c.asJSON {
		_, err = fmt.Fprintln(c.sys.Stdout, texts.Printable(text))
		return err
	}
	return printJSON(c.sys.Stdout, value)
}

func (c *configCommands) report(done string, change config.Change, err error) error {
	if _, refused := errors.AsType[*config.Error](err); refused {
		return usageError("%w\nNothing was changed.", err)
	}
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.sys.Stdout, change)
	}
	c.list("warning", change.Warnings)
	if len(change.Files) == 0 {
		_, err = fmt.Fprintf(c.sys.Stdout, "%s needed no change.\n", change.Key)
		return err
	}
	_, err = fmt.Fprintf(c.sys.Stdout, done, change.Key, strings.Join(change.Files, " and "))
	return err
}

func (c *configCommands) list(label string, problems []config.Problem) {
	for _, p := range problems {
		fmt.Fprintf(c.sys.Stderr, "%s: %s\n", label, p)
	}
}

// configVerdict is the result of `config validate`, where a typo counts as an error.
type configVerdict struct {
	Valid    bool             `json:"valid"`
	Path     string           `json:"path"`
	Exists   bool             `json:"exists"`
	Errors   []config.Problem `json:"errors"`
	Warnings []config.Problem `json:"warnings"`
}

func checkConfig(env config.Env) (configVerdict, error) {
	paths, err := config.FindPaths(env)
	if err != nil {
		return configVerdict{}, usageError("%w", err)
	}
	_, statErr := os.Stat(paths.Config)
	verdict := configVerdict{Path: paths.Config, Exists: statErr == nil, Errors: []config.Problem{}, Warnings: []config.Problem{}}
	var warnings []config.Problem
	cfg, err := config.Load(env, builtin.Registry())
	if failed, ok := errors.AsType[*config.Error](err); ok {
		verdict.Errors, warnings = slices.Clone(failed.Problems), failed.Warnings
	} else if err != nil {
		return verdict, err
	} else {
		warnings = cfg.Warnings
	}
	for _, p := range warnings {
		if p.Typo {
			verdict.Errors = append(verdict.Errors, p)
		} else {
			verdict.Warnings = append(verdict.Warnings, p)
		}
	}
	verdict.Valid = len(verdict.Errors) == 0
	return verdict, nil
}

func (c *configCommands) validate() error {
	verdict, err := checkConfig(c.sys.Env)
	if err != nil {
		return err
	}
	if c.asJSON {
		err = printJSON(c.sys.Stdout, verdict)
	} else {
		c.list("warning", verdict.Warnings)
		c.list("error", verdict.Errors)
		state := "is valid"
		if !verdict.Valid {
			state = "is not valid"
		} else if !verdict.Exists {
			state = "does not exist, so the defaults apply"
		}
		_, err = fmt.Fprintf(c.sys.Stdout, "%s %s.\n", verdict.Path, state)
	}
	if err == nil && !verdict.Valid {
		return &exitError{status: exitUsage}
	}
	return err
}
