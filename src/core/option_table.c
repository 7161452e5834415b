/* Every option. A name has several rows where its meaning or default differs by command. */
#include "core/options.h"

#define SUPERVISED "krr gp svc svr logistic huber quantile fisher"
#define SAVING SUPERVISED " eigen kpca kde"
#define WITH_KERNEL SUPERVISED " eigen kpca spectral psd gram"
#define FITTING WITH_KERNEL " kde"
#define READING FITTING " predict"
#define COMPUTING READING " inner"
#define ALL COMPUTING " info generate"
#define TUNING "krr gp svc svr"
#define LINEAR "krr gp logistic huber fisher"

#define METHOD "Method"
#define CHOOSING "Choosing parameters"
#define DATA "Data"
#define FILES "Files"
#define RUNNING "Running"

const struct option option_table[] = {
    {"kernel", OPTION_TEXT, "EXPR", "rbf", METHOD, WITH_KERNEL,
     "the kernel, such as 'rbf(l=2)' or '2*matern(nu=2.5,l=ard)+linear'"},
    {"lambda", OPTION_LAMBDAS, "V|V,V,...|auto", "", METHOD, "krr",
     "the weight of the squared RKHS norm; a list or 'auto' chooses by held-out error; left out, "
     "it is chosen on a sample"},
    {"lambda", OPTION_POSITIVE, "V", "1", METHOD, "logistic huber quantile fisher",
     "the weight of the squared RKHS norm"},
    {"intercept", OPTION_FLAG, "", "", METHOD, "krr", "fit an unpenalised constant"},
    {"classify", OPTION_FLAG, "", "", METHOD, "krr",
     "the target is a class: fit +1 or -1 for each, and the largest wins"},
    {"centers", OPTION_COUNT, "M", "", METHOD, "krr",
     "approximate with M rows as centres (Nystrom)"},
    {"noise", OPTION_TUNABLE, "V", "", METHOD, "gp", "the noise variance that all rows share"},
    {"noise-column", OPTION_TEXT, "COL", "", METHOD, "gp", "each row's own noise variance"},
    {"noise-std-column", OPTION_TEXT, "COL", "", METHOD, "gp", "each row's own standard error"},
    {"mean", OPTION_CHOICE, "average|zero|constant", "average", METHOD, "gp",
     "the prior mean; 'constant' is estimated, as in ordinary kriging"},
    {"trend", OPTION_TEXT, "COLS", "", METHOD, "gp",
     "estimate a constant plus a linear trend in these columns, which leave the kernel"},
    {"mean-only", OPTION_FLAG, "", "", METHOD, "gp predict",
     "skip a Gaussian process's deviations, and the factorisation that they need"},
    {"samples", OPTION_COUNT, "N", "", METHOD, "gp", "add N posterior draws to the output"},
    {"covariance", OPTION_TEXT, "FILE", "", METHOD, "gp",
     "write the posterior covariance of the output's rows"},
    {"cost", OPTION_TUNABLE_POSITIVE, "C", "1", METHOD, "svc svr", "the cost of a margin error"},
    {"class-weight", OPTION_TEXT, "LABEL=W,...", "", METHOD, "svc",
     "multiply the cost of these classes"},
    {"epsilon", OPTION_NON_NEGATIVE, "V", "0.1", METHOD, "svr", "errors up to this size are free"},
    {"delta", OPTION_POSITIVE, "V", "1", METHOD, "huber", "where the loss turns linear"},
    {"tau", OPTION_FRACTION, "V", "0.5", METHOD, "quantile", "the quantile"},
    {"components", OPTION_COUNT, "K", "", METHOD, "fisher",
     "how many directions; left out, one fewer than the classes"},
    {"components", OPTION_COUNT_OR_ALL, "K|all", "10", METHOD, "eigen", "how many eigenpairs"},
    {"components", OPTION_COUNT_OR_ALL, "K|all", "2", METHOD, "kpca", "how many components"},
    {"eigenfunctions", OPTION_FLAG, "", "", METHOD, "eigen",
     "write eigenfunctions, not scaled by the roots of their eigenvalues"},
    {"interval", OPTION_INTERVAL, "A,B", "", METHOD, "eigen",
     "in place of DATA, decompose the integral operator on [A, B]"},
    {"nodes", OPTION_COUNT, "N", "200", METHOD, "eigen", "Gauss-Legendre nodes for --interval"},
    {"clusters", OPTION_COUNT, "K", "2", METHOD, "spectral", "how many clusters"},
    {"bandwidth", OPTION_BANDWIDTH, "H|scott", "scott", METHOD, "kde",
     "the Gaussian's standard deviation"},
    {"rows", OPTION_COUNT, "N", "1000", METHOD, "generate", "how many rows; fewer give a prefix"},
    {"features", OPTION_COUNT, "D", "", METHOD, "generate",
     "how many features; those that y does not use are noise"},
    {"noise-std", OPTION_NON_NEGATIVE, "V", "", METHOD, "generate",
     "the standard deviation of the noise"},

    {"tune", OPTION_FLAG, "", "", CHOOSING, TUNING, "optimise every parameter not in fixed()"},
    {"tune-rows", OPTION_COUNT, "N", "", CHOOSING, TUNING, "tune on N seeded rows, then fit all"},
    {"tune-steps", OPTION_COUNT, "N", "", CHOOSING, TUNING, "the most evaluations to spend"},
    {"folds", OPTION_COUNT, "N", "", CHOOSING, "krr svc svr", "cross-validate on N seeded folds"},
    {"fold-column", OPTION_TEXT, "COL", "", CHOOSING, "krr svc svr",
     "cross-validate on the groups in this column"},
    {"cv-out", OPTION_TEXT, "FILE", "", CHOOSING, "krr svc svr", "write the held-out predictions"},

    {"target", OPTION_TEXT, "COLS", "", DATA, FITTING,
     "the columns to predict, as names, numbers or ranges; methods that need one take the last"},
    {"target-file", OPTION_TEXT, "FILE", "", DATA, FITTING " predict",
     "take targets from this file, whose rows pair with DATA's"},
    {"test-target-file", OPTION_TEXT, "FILE", "", DATA, SAVING " predict",
     "the same for the test rows"},
    {"drop", OPTION_TEXT, "COLS", "", DATA, FITTING, "ignore these columns"},
    {"id", OPTION_TEXT, "COLS", "", DATA, READING, "copy these columns to the front of the output"},
    {"weights", OPTION_TEXT, "COL", "", DATA, SUPERVISED " eigen kde",
     "a weight per row; zero leaves the row out"},
    {"standardize", OPTION_FLAG, "", "", DATA, FITTING,
     "scale features to mean 0 and deviation 1, by the training rows"},
    {"one-hot", OPTION_TEXT, "COLS", "", DATA, FITTING, "turn these columns into indicators"},
    {"missing", OPTION_CHOICE, "refuse|drop|mean", "refuse", DATA, READING,
     "what to do with a missing value"},
    {"holdout", OPTION_FRACTION, "FRACTION", "", DATA, SUPERVISED,
     "score on this seeded share of DATA, and fit the rest"},
    {"train-rows", OPTION_COUNT, "N", "", DATA, SAVING " psd", "fit a seeded subset of N rows"},
    {"test-diagonal", OPTION_TEXT, "FILE", "", DATA, "gp predict",
     "k(x, x) of each test row, for deviations with a precomputed kernel"},
    {"format", OPTION_CHOICE, "text|csv|npy|libsvm|hdf5|grm", "", DATA, READING,
     "the format of DATA and the test rows, where detection fails"},
    {"delimiter", OPTION_TEXT, "CHAR", "", DATA, READING, "a character, 'tab' or 'space'"},
    {"decimal", OPTION_CHOICE, ".|,|point|comma", "", DATA, READING, "the decimal mark"},
    {"header", OPTION_CHOICE, "yes|no", "", DATA, READING, "whether the first row holds names"},

    {"test", OPTION_TEXT, "FILE", "", FILES, SAVING " gram", "rows to apply the model to"},
    {"out", OPTION_TEXT, "FILE", "", FILES, SAVING " spectral",
     "output for the test rows, else for DATA's: CSV, .npy, or - for standard output"},
    {"out", OPTION_TEXT, "FILE", "-", FILES, "gram predict generate",
     "CSV, .npy, or - for standard output"},
    {"model", OPTION_TEXT, "FILE", "", FILES, SAVING, "save the model (HDF5)"},
    {"coefficients", OPTION_TEXT, "FILE", "", FILES, "info",
     "write the centres and coefficients as a table"},
    {"report", OPTION_TEXT, "FILE", "", FILES, ALL, "write the run's figures as JSON"},
    {"plot", OPTION_TEXT, "FILE.svg", "", FILES, SAVING " spectral psd",
     "draw the picture that suits the command"},

    {"solver", OPTION_CHOICE, "auto|cholesky|mixed|cg", "auto", RUNNING, LINEAR,
     "how to solve linear systems"},
    {"solver", OPTION_CHOICE, "auto|dense|krylov", "auto", RUNNING, "eigen kpca spectral psd",
     "how to find eigenpairs"},
    {"tolerance", OPTION_POSITIVE, "V", "1e-8", RUNNING, LINEAR " eigen kpca spectral psd",
     "the true relative residual that an iterative solver must reach"},
    {"tolerance", OPTION_POSITIVE, "V", "0.001", RUNNING, "svc svr",
     "the largest violation of optimality, as LIBSVM's -e"},
    {"tolerance", OPTION_POSITIVE, "V", "1e-6", RUNNING, "quantile",
     "the largest violation of optimality, relative to the target's spread"},
    {"max-iterations", OPTION_COUNT, "N", "", RUNNING, SUPERVISED " eigen kpca spectral psd",
     "the most steps that an iterative solver may take"},
    {"grid", OPTION_GRID, "PxQ", "", RUNNING, COMPUTING, "the process grid"},
    {"block", OPTION_COUNT, "NB", "", RUNNING, COMPUTING, "the block size of the distribution"},
    {"threads", OPTION_COUNT, "T", "", RUNNING, COMPUTING,
     "threads per rank; left out, OMP_NUM_THREADS or the rank's share of the cores"},
    {"memory", OPTION_BYTES, "SIZE", "", RUNNING, COMPUTING,
     "the budget per node, such as 8G; left out, what the cgroup, SLURM or machine allows"},
    {"seed", OPTION_WHOLE, "N", "0", RUNNING, COMPUTING " generate", "seeds every random choice"},
    {"quiet", OPTION_FLAG, "", "", RUNNING, ALL, "no progress and no summary; warnings stay"},
};

const int64_t option_table_size = COUNT_OF(option_table);
