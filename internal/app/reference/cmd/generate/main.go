// Generate writes the schemas and reference pages to a directory, and updates the chart's values schema and names.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/slipway-ci/slipway/internal/app/reference"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: generate DIR VALUES-SCHEMA")
	}
	for name, content := range reference.Files() {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
	if err := updateChart(os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func updateChart(schemaPath string) error {
	values, err := os.ReadFile(schemaPath)
	if err != nil {
		return err
	}
	values, err = reference.ValuesSchema(values)
	if err != nil {
		return err
	}
	names, err := reference.ValueNames(values)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(schemaPath, values, 0o644),
		os.WriteFile(filepath.Join(filepath.Dir(schemaPath), "names.yaml"), names, 0o644),
	)
}
