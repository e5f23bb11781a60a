package chart

import "context"

type generator struct{}

func (g *generator) enterFile(string) func()                        { return func() {} }
func (g *generator) functions() map[string]any                      { return nil }
func (g *generator) follow(_ string, _ []any, result string) string { return result }

// Render is safe for concurrent use and never changes c.
func (c *Chart) Render(ctx context.Context, in Input) (*Output, error) {
	instances, err := c.instantiate(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, i := range instances {
		if err := c.checkValues(ctx, i); err != nil {
			return nil, err
		}
	}
	crds, err := c.definitions(instances[0])
	if err != nil {
		return nil, err
	}
	files, err := c.execute(ctx, in, instances, &generator{})
	if err != nil {
		return nil, err
	}
	documents, err := readFiles(files)
	if err != nil {
		return nil, err
	}
	return arrange(crds, documents), nil
}
