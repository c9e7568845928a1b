# Lets LLVM's lit run the same tests as test/runner. xopt and xllc come from PATH.
import json
import os
import shutil

import lit.formats

tests = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(tests, "suite.json")) as file:
    suite = json.load(file)
target = os.environ.get("CARGO_TARGET_DIR", os.path.join(os.path.dirname(tests), "target"))

config.name = "xlower"
config.test_format = lit.formats.ShTest(execute_external=True)
config.test_source_root = tests
config.test_exec_root = os.path.join(os.path.abspath(target), "lit")
config.suffixes = suite["suffixes"]
config.excludes = ["Inputs"]
config.substitutions.extend(suite["substitutions"].items())

# Cargo puts examples, such as tiger, in a folder beside the tools.
examples = os.path.join(os.path.dirname(shutil.which("xopt") or ""), "examples")
config.environment["PATH"] += os.pathsep + examples

# Debian keeps FileCheck and not, without a version suffix, beside the target of this link.
filecheck = shutil.which("FileCheck-22")
if filecheck:
    config.environment["PATH"] += os.pathsep + os.path.dirname(os.path.realpath(filecheck))

for feature, programs in suite["features"].items():
    if all(map(shutil.which, programs)):
        config.available_features.add(feature)
    elif os.environ.get("CI") == "true":
        lit_config.fatal(f"the feature '{feature}' needs {', '.join(programs)}")
