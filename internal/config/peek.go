package config

// Peek is Load for work that nobody asked for, such as completing a word. It runs no secret
// provider's program, which might prompt for a password, so those secrets are placeholders.
func Peek(env Env) (*Config, error) {
	l := newLoader(env, nil)
	l.runsNothing = true
	if err := l.load().err(); err != nil {
		return nil, err
	}
	return l.cfg, nil
}
