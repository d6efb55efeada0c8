package setup

import "chela/internal/config"

// SaveVariables sets variables in the state folder's .env, and keeps the rest of that file.
func SaveVariables(state string, vars config.Env) error {
	file, err := readEnvFile(state)
	if err != nil {
		return err
	}
	file.changes = vars
	return file.write()
}
