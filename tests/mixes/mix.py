"""What a mix is: a command, the form and columns of its files, and the options of each run."""

from dataclasses import dataclass, field

from mixes.expressions import lacks_amplitude, leaves_scaling_open

REGRESSIONS = ["krr", "gp", "svr", "quantile", "huber"]
CLASSIFIERS = ["svc", "logistic", "fisher"]
SUPERVISED = REGRESSIONS + CLASSIFIERS
WITHOUT_MODEL = ["spectral", "psd", "gram"]
SCALED_BY_SPREADS = ["oneclass", "eigen", "kpca"]
# The pilot search sets these where they are left out.
PILOTED_OPTIONS = {
    "svc": ["--cost"],
    "svr": ["--cost", "--epsilon"],
    "quantile": ["--lambda"],
    "huber": ["--lambda", "--delta"],
    "logistic": ["--lambda"],
    "fisher": ["--lambda"],
}
CODE = -9999
# The features and the noise that `generate` gives by default.
GENERATORS = {"friedman": (10, 1), "sine": (1, 0.1), "xor": (2, 0.2), "rings": (2, 0.1)}


@dataclass(frozen=True)
class Form:
    """A way to write DATA and the test file."""

    suffix: str
    holds: str = "table"  # or "libsvm", or "matrix"
    named: bool = True  # it has a header
    words: bool = True  # its cells may be text
    delimiter: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    needs: dict = field(default_factory=dict)  # options without which it is misread
    allows: dict = field(default_factory=dict)  # options that state what would be detected


BARE = {"named": False, "words": False}
FORMS = {
    "csv": Form(".csv", allows={"--format": "csv", "--delimiter": ",", "--header": "yes"}),
    "gzip": Form(".csv.gz", allows={"--decimal": "point", "--encoding": "utf-8"}),
    "semicolon": Form(
        ".csv", delimiter=";", decimal=",", allows={"--decimal": "comma", "--delimiter": ";"}
    ),
    "space": Form(".txt", delimiter=" ", allows={"--delimiter": "space", "--format": "text"}),
    "utf-16": Form(".tsv", delimiter="\t", encoding="utf-16", allows={"--delimiter": "tab"}),
    "windows-1252": Form(".csv", encoding="cp1252", needs={"--encoding": "windows-1252"}),
    "headerless": Form(".csv", **BARE, allows={"--header": "no"}),
    "arff": Form(".arff"),
    "gslib": Form(".dat", words=False, allows={"--format": "gslib"}),
    "npy": Form(".npy", **BARE, allows={"--format": "npy"}),
    "transposed npy": Form(".npy", **BARE, needs={"--transpose": True}),
    "hdf5": Form(".h5", **BARE, allows={"--format": "hdf5"}),
    "transposed hdf5": Form(".h5", **BARE, needs={"--transpose": True}),
    "libsvm": Form(".libsvm", "libsvm", **BARE, allows={"--format": "libsvm"}),
    "sparse libsvm": Form(".libsvm", "libsvm", **BARE),
    "csv matrix": Form(".csv", "matrix", allows={"--header": "yes"}),
    "grm matrix": Form(".grm.bin", "matrix"),
    "npy matrix": Form(".npy", "matrix", named=False, allows={"--format": "npy"}),
    "libsvm matrix": Form(".libsvm", "matrix", **BARE),
}


@dataclass
class Launch:
    """One run. A flag's value is True, and columns are tuples of their names in tables.py."""

    ranks: int = 1
    options: dict = field(default_factory=dict)
    refusal: tuple | None = None  # the status, and words that the message must have

    def without(self, *names):
        kept = {name: value for name, value in self.options.items() if name not in names}
        return Launch(self.ranks, kept)

    def on(self, ranks):
        return Launch(ranks, self.without("--grid").options)


@dataclass
class Mix:
    seed: int
    command: str
    form_name: str = "csv"
    generator: str | None = None
    link: str | None = None  # how a target file's records find their rows: "id" or "position"
    repeats: bool = False  # some rows have two records, and some have none
    twins: bool = False  # some rows have the features of another
    empty_row: bool = False  # amid the test rows
    alike: bool = False  # two classes or levels differ only in case
    gaps: str | None = None  # how missing cells are written: "empty" or "code"
    classes: int = 0
    target_scale: float = 1
    wide_feature: bool = False  # `a` spreads hundreds of times as far as the others
    targets: tuple = ()
    features: tuple = ()
    data_columns: list = field(default_factory=list)
    record_columns: list = field(default_factory=list)  # those of the target file
    test_has_targets: bool = True
    open_lengths: bool = False  # the kernel leaves a length to the command
    stop_after: float | None = None  # seconds, for a first launch that is interrupted
    fit: Launch = field(default_factory=Launch)
    # The runs around the fit, by name: "plan", "predict", "info" and "inner".
    others: dict = field(default_factory=dict)

    @property
    def form(self):
        return FORMS[self.form_name]

    @property
    def options(self):
        return self.fit.options

    def has(self, *options):
        return any(option in self.options for option in options)

    @property
    def test_has_records(self):
        """Whether the test rows come with a target file."""
        needed = {"site", "t"}.intersection(self.record_columns)
        return bool(self.link and (needed or self.test_has_targets))

    @property
    def kernel(self):
        return self.options.get("--kernel", "")

    @property
    def joins_neighbors(self):
        asks = self.has("--neighbors") or not self.has("--kernel")
        return self.command == "spectral" and self.is_dense and asks

    @property
    def is_dense(self):
        return self.form.holds != "matrix" and self.form_name != "sparse libsvm"

    @property
    def has_noise(self):
        return self.has("--noise", "--noise-column", "--noise-std-column")

    @property
    def has_one_penalty(self):
        if self.has("--lambda"):
            return not self.chooses_penalty
        return self.has("--cost") or self.has_noise

    @property
    def has_intercept(self):
        if self.command != "krr" or self.has("--intercept"):
            return True
        is_textbook = self.has("--kernel") and self.has_one_penalty
        return not (is_textbook or self.has("--no-intercept"))

    @property
    def chooses_scaling(self):
        if self.has("--standardize", "--no-standardize") or not self.is_dense:
            return False
        if self.command in SCALED_BY_SPREADS:
            return not self.has("--kernel")
        if self.command not in SUPERVISED:
            return False
        if not self.has("--kernel"):
            return True
        return not self.has_one_penalty and leaves_scaling_open(self.kernel)

    @property
    def pilots_kernel(self):
        """Whether the pilot search chooses a family, a length or the scaling."""
        return self.command in SUPERVISED and (self.open_lengths or self.chooses_scaling)

    @property
    def pilots_parameters(self):
        return not all(map(self.has, PILOTED_OPTIONS.get(self.command, ())))

    @property
    def chooses_penalty(self):
        written = str(self.options.get("--lambda", "auto" if self.command == "krr" else ""))
        return written == "auto" or "," in written

    @property
    def tunes_kernel(self):
        if self.has("--optimize", "--fit-amplitude"):
            return True
        return self.command == "gp" and (lacks_amplitude(self.kernel) or not self.has_noise)

    @property
    def tunes(self):
        return self.tunes_kernel or self.chooses_penalty

    @property
    def chooses(self):
        return self.tunes or self.pilots_kernel or self.pilots_parameters

    @property
    def may_lack_digits(self):
        """A chosen cost may be a million, and rounding then exceeds the mix's own --tolerance."""
        return self.command in ("svr", "quantile") and not self.has("--cost", "--lambda")

    @property
    def separates(self):
        """Whether each target of a Gaussian process has parameters of its own."""
        several = self.command == "gp" and len(self.targets) > 1
        return several and self.tunes and not self.has("--shared")

    @property
    def mean(self):
        return self.options.get("--mean", "constant")

    @property
    def leaves_one_out(self):
        return self.command in ("krr", "gp") and not self.has("--folds", "--fold-column")

    @property
    def nests(self):
        """Whether each fold chooses parameters of its own, which no report gives."""
        if self.has("--tune-once") or not self.has("--folds", "--fold-column", "--cv-out"):
            return False
        if self.leaves_one_out:
            return self.has("--optimize") or self.pilots_kernel
        return self.chooses

    def drawn(self):
        """The options of each run, beside its command."""
        runs = [(self.command, self.fit)]
        for name, launch in self.others.items():
            runs.append((self.command if name == "plan" else name, launch))
        return [(command, sorted(launch.options)) for command, launch in runs]
