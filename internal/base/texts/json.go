package texts

import (
	"bytes"
	"encoding/json"
)

// JSON is json.Marshal without the escapes for HTML, which would change the bytes of a tool
// call's arguments on their way and can make text six times its size.
func JSON(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte{'\n'}), err
}
