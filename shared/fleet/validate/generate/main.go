// Generate writes CloudFormation's resource types, as the CDK in go.mod knows them, to resourcetypes.txt.
package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var typeName = regexp.MustCompile(`CFN_RESOURCE_TYPE_NAME ?= ?"(\w+::\w+::\w+)"`)

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/aws/aws-cdk-go/awscdk/v2/jsii").Output()
	if err != nil {
		return fmt.Errorf("finding the CDK: %w", err)
	}
	archives, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(folder)), "aws-cdk-lib-*.tgz"))
	if len(archives) != 1 {
		return fmt.Errorf("the CDK has %d archives of its library, not one", len(archives))
	}
	names, err := typesIn(archives[0])
	if err != nil {
		return err
	}
	slices.Sort(names)
	return os.WriteFile("resourcetypes.txt", []byte(strings.Join(slices.Compact(names), "\n")+"\n"), 0o644)
}

func typesIn(archive string) (names []string, _ error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(entry.Name, ".generated.js") {
			continue
		}
		code, err := io.ReadAll(entries)
		if err != nil {
			return nil, err
		}
		for _, match := range typeName.FindAllSubmatch(code, -1) {
			names = append(names, string(match[1]))
		}
	}
}
