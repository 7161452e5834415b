/* The card's memory. Each allocation starts as NaNs, ends at a page that is never accessible, and
 * is itself inaccessible outside the calls that name it. */
#include "device/mock/mock.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ALIGNMENT = 64, MOST_ALLOCATIONS = 4096 };

static struct mock_allocation {
    char *pages, *data;
    size_t mapped, bytes; /* without the last page */
    bool is_open;
} allocations[MOST_ALLOCATIONS];

static size_t count, used;

static size_t capacity(void) {
    return (size_t)mock_setting("MOCK_CUDA_MEMORY", 1 << 20) << 10;
}

static struct mock_allocation *holder_of(const char *address) {
    for (size_t k = 0; k < count; k++)
        if (address >= allocations[k].data && address <= allocations[k].data + allocations[k].bytes)
            return &allocations[k];
    return NULL;
}

void mock_open(const void *address, size_t bytes) {
    struct mock_allocation *own = holder_of(address);
    REQUIRE(own != NULL && (const char *)address + bytes <= own->data + own->bytes);
    if (!own->is_open)
        mprotect(own->pages, own->mapped, PROT_READ | PROT_WRITE);
    own->is_open = true;
}

void mock_close(void) {
    for (size_t k = 0; k < count; k++) {
        if (allocations[k].is_open)
            mprotect(allocations[k].pages, allocations[k].mapped, PROT_NONE);
        allocations[k].is_open = false;
    }
}

bool mock_holds_memory(void) {
    return count > 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int card) {
    (void)card;
    *bytes = capacity();
    return 0;
}

int cuMemGetInfo_v2(size_t *unused, size_t *total) {
    ENTER();
    *total = capacity();
    *unused = used < *total ? *total - used : 0;
    return 0;
}

int cuMemAlloc_v2(void **data, size_t bytes) {
    ENTER();
    REQUIRE(bytes > 0 && count < MOST_ALLOCATIONS);
    if (used + bytes > capacity())
        return ERROR_OUT_OF_MEMORY;
    size_t mapped = (bytes + PAGE - 1) / PAGE * PAGE;
    char *pages = mmap(NULL, mapped + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    *data = pages + (mapped - bytes) / ALIGNMENT * ALIGNMENT;
    allocations[count++] =
        (struct mock_allocation){.pages = pages, .data = *data, .mapped = mapped, .bytes = bytes};
    used += bytes;
    mock_open(*data, bytes);
    memset(pages, 0xff, mapped);
    mock_close();
    return 0;
}

int cuMemFree_v2(void *data) {
    struct mock_allocation *own = holder_of(data);
    REQUIRE(own != NULL && own->data == data);
    munmap(own->pages, own->mapped + PAGE);
    used -= own->bytes;
    *own = allocations[--count];
    return mock_enter(__func__);
}

int cuMemsetD8_v2(void *data, unsigned char value, size_t bytes) {
    ENTER();
    mock_open(data, bytes);
    memset(data, value, bytes);
    mock_close();
    return 0;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
    ENTER();
    REQUIRE(!holder_of(from));
    mock_open(to, bytes);
    memcpy(to, from, bytes);
    mock_close();
    return 0;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
    ENTER();
    REQUIRE(!holder_of(to));
    mock_open(from, bytes);
    memcpy(to, from, bytes);
    mock_close();
    return 0;
}

static char *open_end(const struct copy_end *end, const struct copy_2d *copy) {
    REQUIRE(end->x == 0 && end->y == 0 && end->pitch >= copy->width);
    if (end->memory_type == MEMORYTYPE_HOST) {
        REQUIRE(!holder_of(end->host));
        return (char *)end->host;
    }
    REQUIRE(end->memory_type == MEMORYTYPE_DEVICE);
    mock_open(end->device, (copy->height - 1) * end->pitch + copy->width);
    return (char *)end->device;
}

int cuMemcpy2DUnaligned_v2(const struct copy_2d *copy) {
    ENTER();
    REQUIRE(copy->width > 0 && copy->height > 0);
    const char *from = open_end(&copy->from, copy);
    char *to = open_end(&copy->to, copy);
    for (size_t row = 0; row < copy->height; row++)
        memcpy(to + row * copy->to.pitch, from + row * copy->from.pitch, copy->width);
    mock_close();
    return 0;
}
