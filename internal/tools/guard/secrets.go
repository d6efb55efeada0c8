package guard

import (
	"context"

	"chela/internal/host/egress"
)

// StoredSecrets returns the stored secrets that the run's commands may use. Only the owner's runs have any.
func (r *Run) StoredSecrets(ctx context.Context) []egress.Secret {
	if r == nil || !r.opts.Input.From.Owner {
		return nil
	}
	secrets, _ := r.service.Egress.Secrets(ctx) // if they cannot be read, none is used
	return secrets
}
