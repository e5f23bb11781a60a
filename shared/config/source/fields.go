package source

// FromFields checks and encodes an object that is already decoded. It may change fields.
func FromFields(at Position, fields map[string]any) (Object, error) {
	return newObject(fields, Object{Position: at})
}
