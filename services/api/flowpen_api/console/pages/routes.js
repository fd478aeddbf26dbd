// The pages for a tenant's resources, for admins and for the operator.

export const pageRoutes = [];
