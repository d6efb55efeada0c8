package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/config"
	"chela/internal/host/egress"
	"chela/internal/store"
	"chela/internal/tools/skill"
)

// maxStoredSecrets bounds what each command's environment and the prompt must hold.
const maxStoredSecrets = 100

// Network keeps the secrets that the proxy puts into commands' requests, and reports the hosts that they reached.
type Network struct {
	*Shared
	store *store.Store
}

// ListSecrets describes the stored secrets.
func (n *Network) ListSecrets(ctx context.Context, _ struct{}) ([]api.SecretInfo, error) {
	stored, err := n.store.Secrets(ctx)
	list := make([]api.SecretInfo, len(stored))
	for i, s := range stored {
		list[i] = n.describe(s)
	}
	return list, err
}

func (n *Network) describe(s store.Secret) api.SecretInfo {
	info := api.SecretInfo{Name: s.Name, Hosts: s.Hosts, SetAt: s.SetAt}
	if n.Config().DefaultAgent().Sandbox.Mode == "off" {
		info.Warning = "the sandbox is off, and only commands in the sandbox can use a secret"
	}
	return info
}

// SetSecret stores a secret. Runs in progress can use it from their next command on.
func (n *Network) SetSecret(ctx context.Context, q api.SetSecretRequest) (api.SecretInfo, error) {
	secret, err := egress.NewSecret(q.Name, q.Value, q.Hosts)
	if err != nil {
		return api.SecretInfo{}, errs.Invalid("%w", err)
	}
	if skill.IsForbiddenVariable(secret.Name) || config.IsBasicVariable(secret.Name) {
		return api.SecretInfo{}, errs.Invalid("programs need the variable %s for something else; choose another name", secret.Name)
	}
	stored, err := n.store.Secrets(ctx)
	if err != nil {
		return api.SecretInfo{}, err
	}
	if len(stored) >= maxStoredSecrets && !slices.ContainsFunc(stored, func(s store.Secret) bool { return s.Name == secret.Name }) {
		return api.SecretInfo{}, errs.Invalid("there are %d secrets already, which is the limit; remove one first", maxStoredSecrets)
	}
	n.Secrets.Add(secret.Value)
	row := store.Secret{Name: secret.Name, Value: secret.Value, Hosts: secret.Hosts.Strings(), SetAt: time.Now()}
	defer n.Changed.Notify()
	return n.describe(row), n.store.SetSecret(ctx, row)
}

// RemoveSecret deletes a secret. Its value stays masked until this process ends.
func (n *Network) RemoveSecret(ctx context.Context, q api.SecretName) (api.SecretName, error) {
	q.Name = strings.TrimPrefix(strings.TrimSpace(q.Name), "$")
	defer n.Changed.Notify()
	err := n.store.RemoveSecret(ctx, q.Name)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("there is no secret %.80q; `chela secrets list` shows their names", n.Secrets.Mask(q.Name))
	}
	return q, err
}

// Hosts lists the hosts that commands reached or were refused, the most recent first.
func (n *Network) Hosts(ctx context.Context, q api.HostsQuery) (uses []store.HostUse, err error) {
	if q.Session != "" {
		if q.Session, _, err = n.sessionKey(q.AgentID, q.Session); err != nil {
			return nil, err
		}
	}
	n.Egress.Flush()
	uses, err = n.store.HostUses(ctx, q.Session)
	return maskReport(n.Secrets, append([]store.HostUse{}, uses...), err)
}

// secretNames returns the names of the stored secrets, or none if they cannot be read.
func (s *Shared) secretNames() (names []string) {
	secrets, _ := s.Egress.Secrets(context.Background()) // a run that needs them reports the error
	for _, secret := range secrets {
		names = append(names, secret.Name)
	}
	return names
}
