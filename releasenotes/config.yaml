---
unreleased_version_title: Unreleased
