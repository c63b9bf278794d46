#include "device/owned.h"

#include "device/devices.h"

nmst_status owned_allocate(owned_array *self, call *owner, int location, nmst_type type, i64 rows, i64 columns) {
    self->array = nmst_host_array(NULL, type, rows, columns);
    self->array.location = location;
    TRY(device_at(location, &self->home));
    return self->home->arrays->allocate(self->home, owner, array_bytes(&self->array), &self->array.data, &self->handle);
}

void owned_free(owned_array *self) {
    if (self->handle) {
        self->home->arrays->free(self->home, self->handle);
    }
    *self = (owned_array){0};
}
