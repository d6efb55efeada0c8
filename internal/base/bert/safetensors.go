package bert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// safetensors is a file of named tensors: the length of a JSON header, the header, and then the numbers.
type safetensors struct {
	header map[string]json.RawMessage
	data   []byte
}

func parseSafetensors(file []byte) (safetensors, error) {
	var s safetensors
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(min(len(file)-8, maxJSONBytes)) {
		return s, errors.New("it is not a safetensors file; a Git clone needs `git lfs pull`")
	}
	end := 8 + binary.LittleEndian.Uint64(file)
	if err := json.Unmarshal(file[8:end], &s.header); err != nil {
		return s, fmt.Errorf("its header is damaged: %w", err)
	}
	s.data = file[end:]
	return s, nil
}

// floats returns a tensor of the given shape. Where it can, it returns the file's own memory.
func (s safetensors) floats(name string, shape ...int) ([]float32, error) {
	var tensor struct {
		Type    string    `json:"dtype"`
		Shape   []int     `json:"shape"`
		Offsets [2]uint64 `json:"data_offsets"`
	}
	entry, ok := s.header[name]
	if !ok {
		entry = s.header["bert."+name]
	}
	if json.Unmarshal(entry, &tensor) != nil {
		return nil, fmt.Errorf("the tensor %s is missing", name)
	}
	count := uint64(1)
	for _, size := range shape {
		count *= uint64(size)
	}
	from, to := tensor.Offsets[0], tensor.Offsets[1]
	switch {
	case tensor.Type != "F32":
		return nil, fmt.Errorf("the tensor %s has the type %q, and only F32 is supported", name, tensor.Type)
	case !slices.Equal(tensor.Shape, shape):
		return nil, fmt.Errorf("the tensor %s has the shape %v, where %s asks for %v", name, tensor.Shape, ConfigFile, shape)
	case from >= to || to > uint64(len(s.data)) || to-from != 4*count:
		return nil, fmt.Errorf("the tensor %s is cut short", name)
	}
	data := s.data[from:to]
	if start := unsafe.Pointer(&data[0]); !cpu.IsBigEndian && uintptr(start)%4 == 0 {
		return unsafe.Slice((*float32)(start), count), nil
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return values, nil
}
