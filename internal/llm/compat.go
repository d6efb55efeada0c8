package llm

// Compat holds the switches for what a server accepts. The zero value is the minimal request.
type Compat struct{}
